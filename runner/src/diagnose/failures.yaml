# Known failures; docs/findings.md describes the keys. Each line of output counts for the first
# entry that it matches. A variant is advised in a sentence of its own, which a cell of that variant is spared.

- code: userns-shared-memory
  where: {mode: userns}
  always: true
  match: &peer_memory
    - "open(file_name=/proc/...Permission denied"
    - "process_vm_...Operation not permitted"
    - "Read -1, expected...errno = 1"
    - "Cannot read from remote process"
    - "CMA is not available"
    - "not available due to different user namespaces"
    - "Assertion `cbytes > 0' failed"
  cause: Each rank has its own user namespace, and Linux forbids them to reach into each other's memory.
  fix: "Use `mode: sharens` (Apptainer 1.3 or later) or `mode: suid`."
  fix_for:
    openmpi: Or copy through shared memory with the variant `no-cma`, which slows large messages.
    mpich: Or use the variant `no-cma`. The variant `no-proc-link` alone may cure only small messages.
    mvapich: Or copy through shared memory with the variant `no-cma`, which slows large messages.
    intel: For Intel MPI 2018, I_MPI_SHM_LMT=shm avoids it.

- code: shared-memory-denied
  always: true
  match: *peer_memory
  cause: A rank was not allowed to reach into the memory of another on its node.
  fix: Give a node's ranks one user and PID namespace, and check kernel.yama.ptrace_scope. Or use the variant `no-cma`.

- code: shared-memory-denied
  always: true
  match: ["not available due to restrictive ptrace"]
  cause: The node's ptrace settings keep a rank from reaching into the memory of another.
  fix: An admin can set kernel.yama.ptrace_scope to 0 or 1. The variant `no-cma` copies through shared memory instead.

- code: sharens-race
  match:
    - "first process with --sharens has already exited"
    - "no instance found with name sharens_instance"
    - "unable to unlink path: /dev/shm/sharens_instance"
  cause: With --sharens the first rank owns the container, and it ended while another still needed it.
  fix: Look for another finding that explains why the first rank ended. Otherwise run again, or use `suid`.

- code: pmi-mismatch
  match:
    - "not built with SLURM's PMI support"
    - "No PMIx server was reachable"
    - "PMII_singinit: execv failed"
    - "PMI server not found"
    - "OPAL ERROR: Unreachable in file ext...x_client.c"
  cause: The launcher and the MPI speak different PMI protocols, so the ranks could not find each other.
  fix: Set `pmi` to a protocol that this MPI was built for, and do not use --cleanenv.
  fix_for:
    openmpi: For Open MPI that is usually pmix.
    mpich: For MPICH that is usually pmi2.
    mvapich: For MVAPICH that is usually pmi2.
    intel: For Intel MPI that is pmi2, with I_MPI_PMI_LIBRARY pointing at Slurm's libpmi2.so.

- code: pmi-plugin-missing
  match: ["Invalid MPI type", "find the specified plugin name for mpi/", "can not load PMIx library", "invalid MPI type"]
  cause: Slurm has no working plug-in for the requested PMI.
  fix: Choose another `pmi`, or have the plug-in installed. `srun --mpi=list` may list pmix even when its library does not load.

- code: pmix-security
  match: ["pmix_psec_base_open failed", "Framework: psec"]
  cause: Slurm's PMIx authenticates with munge, and the MPI's PMIx cannot.
  fix: Give the ranks' PMIx its munge plug-in. Or set PMIX_MCA_psec=native, as the variant `pmix-hash` does.

- code: mount-point-missing
  where: {runtime: charliecloud}
  match: ["PMIX ERROR...gds_dstore.c", "PMIX ERROR...gds_ds12_lock", "PMIX ERROR...dstore_base.c", "mkdir was unable to create the desired directory", "orte_session_dir failed", "session_dir.c"]
  cause: The ranks lack the folders of Slurm's PMIx, since this Charliecloud mounts only onto folders that the image has.
  fix: Make them as empty folders in the image. They are $TMPDIR, and the SlurmdSpoolDir and TmpFS of `scontrol show config`, each up to any part with a %.

- code: pmix-data-store
  match: ["PMIX ERROR...gds_dstore.c", "PMIX ERROR...gds_ds12_lock", "PMIX ERROR...dstore_base.c"]
  cause: The ranks cannot use the data that Slurm's PMIx server shares through its spool folder.
  fix: Mount Slurm's SlurmdSpoolDir. Or use the variant `pmix-hash`.

- code: pmix-handshake
  match: ["PMIX TEMPORARILY UNAVAILABLE"]
  cause: A rank could not complete its handshake with the PMIx server, as happens now and then with many ranks on a node.
  fix: No cure is confirmed. Try fewer ranks per node, or a newer PMIx.

- code: launcher-in-container
  match: ['usable "srun" command', "execvp error on file srun"]
  cause: An MPI launcher inside the container saw Slurm's variables and looked for srun.
  fix: Keep the launcher outside the container.

- code: tmpdir-not-mounted
  match: ["mkdir was unable to create the desired directory", "orte_session_dir failed", "session_dir.c"]
  cause: The MPI cannot make its session folder, since the container does not see the job's temporary folder.
  fix: Add that folder, and Slurm's TmpFS, to the image's `binds`.

- code: glibc-clash
  match: ["version `GLIBC_...not found", "version `GLIBCXX_...not found", "undefined symbol...GLIBC_"]
  cause: A program or library from the host needs a newer glibc than the image has.
  fix: With `model` bind, use an image at least as new as the host. Otherwise use the release tarball's kernels, which need only glibc 2.17.

- code: missing-library
  match: ["mpimatrix: no library defines MPI_Init"]
  cause: The ranks found no MPI.
  fix: For an image, set its `prefix` or `setup` so that its MPI is found, or use `model` bind if it has none.

- code: library-mismatch
  match: ["mpimatrix: no prebuilt kernel fits"]
  cause: None of the prebuilt kernels can run on the MPI that the ranks found.
  fix: For the host, set the MPI's `compile` to true. Give an image its own `kernel`, as `mpimatrix image` does.

- code: missing-library
  match: ["error while loading shared libraries"]
  cause: The loader cannot find a library that the program needs.
  fix: Set the image's `prefix` or `setup` so that its MPI is found. If its library has another name than the host's, use the release tarball's kernels, or give the image its own `kernel`.

- code: library-mismatch
  match: ["symbol lookup error"]
  cause: A library that was loaded is not the one that its user was built against.
  fix: Give the image its own `kernel`, or use an image that matches the host.

- code: fabric-unavailable
  always: true
  match:
    - "network device...is not available"
    - "no userspace device-specific driver found"
    - "Failed to allocate CP"
    - "fi_enable failed"
    - "OFI call ep_enable failed"
  cause: The MPI could not open the fast network.
  fix: Install the fabric's user-space libraries in the image or use `model` bind, and check the device names in its variables.

- code: no-transport
  match: ["OFI addrinfo() failed", "OFI fi_getinfo() fail", "OFI call getinfo failed", "No components were able to be opened in the pml framework", "PML...cannot be selected"]
  cause: The MPI found no transport that fits its settings.
  fix: Check FI_PROVIDER and the MPI's transport variables against `fi_info` or `ompi_info`. Forcing TCP would only hide this.

- code: memory-lock-limit
  always: true
  match: ["Please set max locked memory", "RLIMIT_MEMLOCK is"]
  cause: The limit on locked memory is too small for the fabric.
  fix: Add `ulimit -l unlimited` to the MPI's `setup`. An admin can set LimitMEMLOCK=infinity for slurmd.

- code: userns-disabled
  match: ["Failed to create user namespace", "Could not write info to setgroups", "can't init user+mount namespaces"]
  cause: This node does not let ordinary users make user namespaces.
  fix: An admin can raise user.max_user_namespaces, or on Ubuntu install Apptainer's AppArmor profile. Otherwise use `suid`.

- code: suid-broken
  match: ["Failed to set effective UID to 0", "starter-suid doesn't have setuid bit", "starter-suid not found"]
  cause: The runtime's setuid starter is missing, or has lost its owner or mode.
  fix: An admin must install it owned by root, with mode 4755, on a file system that allows setuid.

- code: squashfuse-missing
  always: true
  match: ["Converting SIF file to temporary sandbox"]
  cause: Every launch unpacks the whole image, which inflates start-up and can fill /tmp.
  fix: Install squashfuse_ll, and let users open /dev/fuse.

- code: no-loop-device
  match: ["failed to find loop device"]
  cause: The node ran out of loop devices for mounting the image.
  fix: An admin can set `shared loop devices = yes` and raise `max loop devices`.

- code: missing-image
  match: ["could not open image", "can't find image", "can't stat:", "image format not recognized"]
  cause: The image is not there, or the nodes cannot read it.
  fix: Correct its path under `images:`, and keep it on a file system that the nodes share.

- code: mount-failed
  match: ["mount source...doesn't exist", "can't bind", "can't mkdir"]
  cause: A folder could not be mounted into the container.
  fix: Check the image's `binds`. Charliecloud needs the mount point to exist in the image.

- code: shm-full
  match: ["Non-existant physical address", "Non-existent physical address", "Not enough memory to write total"]
  cause: A shared memory page had no backing, which usually means that /dev/shm is too small.
  fix: Give the container the host's /dev/shm, or a larger one.

- code: setup-failed
  match: ["mpimatrix: a setup line failed", "mpimatrix: cannot load", "mpimatrix: Spack cannot", "mpimatrix: the prefix"]
  cause: The cell's software could not be loaded on the compute node.
  fix: Try its `setup`, `modules`, `spack` or `prefix` by hand in a job.

- code: build-failed
  match: ["mpimatrix: ...is not built"]
  cause: This MPI was not built before the job ran.
  fix: Run `mpimatrix build` on a new campaign before submitting its scripts.

- code: missing-program
  match: ["mpimatrix: cannot find", "execve()...No such file", "execvp error on file", "command not found", "was unable to find the specified executable", "could not access...an executable", "kernel: No such file"]
  cause: A program of the launch was not found.
  fix: Check the runtime's `path` and `modules`, and the `kernel`, `osu`, `imb` or `applications` of the MPI and the image.

- code: layout-refused
  match: ["More processors requested than permitted", "Unable to create step...node configuration is not available", "Unable to create step...Node count specification invalid", "not enough slots available", "This test requires...processes"]
  cause: The launcher or the program refused this layout of ranks.
  fix: Lower `ranks_per_node` or change `binding`. osu_bibw needs exactly two ranks, and osu_mbw_mr an even number.

- code: step-refused
  match: ["Unable to create step for job"]
  cause: Slurm refused to start this launch, for the reason at the end of its line.
  fix: Check that reason against the variant's `launcher_args` and the options under `slurm`.
