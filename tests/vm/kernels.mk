KERNEL ?= 6.1
# Other kernels of this machine's own architecture see its files, which must be x86-64's.
ifeq ($(ARCH_NAME),x86_64)
KERNELS ?= 6.1 6.12 7.3 arm64-6.1 arm64-6.12-16k
SHORT_KERNELS := arm64-6.12-16k 6.1 6.12 7.3
endif
KERNEL_TESTS = $(sort $(shell grep -rl mark.kernel --include='test_*.py' tests))
ARM64_TESTS = $(sort $(KERNEL_TESTS) $(shell grep -rl mark.architecture --include='test_*.py' tests))
# Its arguments are the folder of the build, the files of tests, and the marks that choose among them.
kernel_pytest = env TRACER=$(abspath $1/tracer) PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 \
	TRACER_SECOND_CHANCES=$(TRACER_SECOND_CHANCES) $(PYTHON) \
	-m pytest --assert=plain -m '$3' $2 $(if $(T),-k '$(T)')
SHORT_KERNEL_TESTS := tests/e2e/test_programs.py \
	tests/e2e/test_runtimes_commands.py::test_crashes \
	tests/e2e/test_crash.py::test_the_oom_killer_is_named \
	tests/e2e/test_faults.py::test_limit_of_its_cgroup_ends_the_run_with_a_report \
	tests/e2e/test_storms.py::test_cpu_that_comes_back_is_watched_again \
	tests/e2e/test_syscalls_decoded.py::test_all_parts_of_the_program_at_once \
	tests/vm/test_whole_machine.py

.PHONY: test-kernels test-kernels-short test-vm on-host arm64 lint-arm64

# This also builds the programs to trace, which would take a guest minutes.
on-host: $(BUILD)/tracer
	@echo "  TEST  on this machine's Linux $$(uname -r)"
	$(Q)$(call kernel_pytest,$(BUILD),$(KERNEL_TESTS),kernel)

on-linux-%: $(BUILD)/tracer
	@echo "  TEST  on Linux $*"
	$(Q)tools/vm-run.sh $* $(call kernel_pytest,$(BUILD),$(KERNEL_TESTS),kernel)

CROSS_MAKE = $(MAKE) --no-print-directory ARCH=arm64 BUILD=build/arm64

arm64:
	$(Q)tools/install-packages.sh cross
	+$(Q)$(CROSS_MAKE) all build/arm64/unit-tests

lint-arm64: arm64 ## run clang-tidy on the code that only arm64 builds
	+$(Q)$(CROSS_MAKE) tidy-architecture

on-linux-arm64-%: arm64
	@echo "  TEST  on Linux $*, on arm64"
	$(Q)VM_TIMEOUT=$${VM_TIMEOUT:-7200} tools/vm-run.sh arm64-$* sh -c 'build/arm64/unit-tests > /tmp/passed && exec "$$@"' - \
		$(call kernel_pytest,build/arm64,$(ARM64_TESTS),kernel or architecture)

test-kernels: on-host ## as root: the tests marked `kernel`, in QEMU, on x86-64 and arm64 (KERNELS=)
	$(Q)$(if $(KERNELS),$(MAKE) --no-print-directory -k $(KERNELS:%=on-linux-%))

test-kernels-short: ## as root: every BPF program once, on 6.1, 6.12, 7.3 and arm64
	$(Q)VM_PACKAGES=guest $(MAKE) --no-print-directory -j2 -O test-kernels KERNELS='$(SHORT_KERNELS)' \
		KERNEL_TESTS='$(SHORT_KERNEL_TESTS)' ARM64_TESTS=tests/e2e/test_programs.py

test-vm: on-linux-$(KERNEL) ## as root: the same tests on one kernel (KERNEL=6.1; T=pattern)
