ENGINES := $(BUILD)/engines

.PHONY: test-engines

# The packages are unpacked and never installed, which would start their daemons on this machine.
$(ENGINES)/bin:
	$(Q)rm -rf $(ENGINES) && mkdir -p $(ENGINES)/unpacked/found
	$(Q)cd $(ENGINES)/unpacked && apt-get -qq -oAPT::Sandbox::User=root download docker.io containerd runc && \
		for package in *.deb; do dpkg-deb -x $$package .; done && \
		mv -t found usr/*bin/containerd* usr/bin/ctr usr/bin/docker usr/sbin/dockerd usr/sbin/runc
	$(Q)mv $(ENGINES)/unpacked/found $@ && rm -r $(ENGINES)/unpacked

$(ENGINES)/server: tests/targets/requests.c | $(ENGINES)/bin
	$(Q)$(CC) -O2 -g -static -D_GNU_SOURCE -Itests/targets $< -o $@

test-engines: image $(ENGINES)/server ## as root: the image under Docker and containerd, in QEMU; slow
	$(Q)for cgroups in $(or $(CGROUPS),v2 v1); do \
		echo "  TEST  with cgroup $$cgroups"; \
		VM_MODULES=overlay tools/vm-run.sh 6.12 env TRACER=$(abspath $(BUILD)/tracer) \
			TRACER_CGROUPS=$$cgroups PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $(PYTHON) -m pytest \
			--assert=plain -s tests/vm/test_engines.py $(if $(T),-k '$(T)') || exit; \
	done
