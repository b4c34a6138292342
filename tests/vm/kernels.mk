KERNEL ?= 6.1
KERNELS ?= 6.1 6.12 7.3
KERNEL_TESTS = $(sort $(shell grep -rl mark.kernel --include='test_*.py' tests))
KERNEL_PYTEST = env TRACER=$(abspath $(BUILD)/tracer) PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $(PYTHON) \
	-m pytest --assert=plain -m kernel $(KERNEL_TESTS) $(if $(T),-k '$(T)')
SHORT_KERNEL_TESTS := tests/e2e/test_programs.py \
	tests/e2e/test_runtimes_commands.py::test_crashes \
	tests/e2e/test_crash.py::test_the_oom_killer_is_named \
	tests/e2e/test_faults.py::test_limit_of_its_cgroup_ends_the_run_with_a_report \
	tests/e2e/test_storms.py::test_cpu_that_comes_back_is_watched_again \
	tests/e2e/test_syscalls_decoded.py::test_all_parts_of_the_program_at_once \
	tests/vm/test_whole_machine.py

.PHONY: test-kernels test-kernels-short test-vm on-host

# This also builds the programs to trace, which would take a guest minutes.
on-host: $(BUILD)/tracer
	@echo "  TEST  on this machine's Linux $$(uname -r)"
	$(Q)$(KERNEL_PYTEST)

on-linux-%: $(BUILD)/tracer
	@echo "  TEST  on Linux $*"
	$(Q)tools/vm-run.sh $* $(KERNEL_PYTEST)

test-kernels: on-host ## as root: the tests marked `kernel`, in QEMU (KERNELS='6.1 6.12 7.3')
	$(Q)$(MAKE) --no-print-directory -k $(KERNELS:%=on-linux-%)

test-kernels-short: ## as root: every BPF program once, on 6.1, 6.12 and 7.3
	$(Q)$(MAKE) --no-print-directory -j3 -O test-kernels KERNELS='6.1 6.12 7.3' \
		KERNEL_TESTS='$(SHORT_KERNEL_TESTS)'

test-vm: on-linux-$(KERNEL) ## as root: the same tests on one kernel (KERNEL=6.1; T=pattern)
