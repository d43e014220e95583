# git archive --prefix=dpu-offload-1.2.0/ -o ~/rpmbuild/SOURCES/dpu-offload-1.2.0.tar.gz HEAD
# rpmbuild -bb contrib/packaging/dpu-offload.spec          # on a DPU: --without host
# For a Slurm under its own prefix: --nodeps --define 'slurm_prefix /opt/slurm'
%bcond_without host

# Slurm loads a plugin only if it was built for the same major.minor.
%global slurm_number %(echo SLURM_VERSION_NUMBER | cpp -P %{?slurm_prefix:-I%{slurm_prefix}/include} -include slurm/slurm_version.h 2>/dev/null | grep -x '0x.*' || echo 0)
%global slurm_release %(printf '%%d.%%02d' $((%{slurm_number} / 65536)) $((%{slurm_number} / 256 & 255)))
%global slurm_next %(printf '%%d.%%02d' $((%{slurm_number} / 65536)) $((1 + (%{slurm_number} / 256 & 255))))

# Each benchmark is of use only where its MPI is there anyway, and the modules are private.
%global __requires_exclude_from \\.(openmpi|mpich)$
%global __provides_exclude_from ^%{_libdir}/(dpu-offload|slurm)/

Name:           dpu-offload
Version:        1.2.0
Release:        1%{?dist}
Summary:        Moves the MPI traffic of Slurm jobs to BlueField DPUs
License:        LicenseRef-dpu-offload
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  cmake >= 3.22, gcc-c++ >= 11, make, pkgconfig
BuildRequires:  ucx-devel >= 1.12, hwloc-devel, openssl-devel, tomlplusplus-devel, fmt-devel
BuildRequires:  cli11-devel, json-devel
%if %{with host}
BuildRequires:  slurm-devel >= 22.05, pmix-devel, openmpi-devel, mpich-devel, fftw-devel
BuildRequires:  libstdc++-static, elfutils-devel
%endif

%description
dpu-offload moves the MPI messages and collectives of Slurm jobs on the nodes'
NVIDIA BlueField DPUs while the hosts compute.

%if %{with host}
%package slurm
Summary:        Slurm plugin that gives jobs their DPUs
Requires:       tar
Requires:       %{name}-client%{?_isa} = %{version}-%{release}
%if %{undefined slurm_prefix}
Requires:       slurm >= %{slurm_release}, slurm < %{slurm_next}
%endif

%description slurm
The SPANK plugin and the dpu-offload command. Installing it does not turn it on.

%package client
Summary:        Library and MPI interposer for DPU offload
Requires:       fftw-libs-double

%description client
The C library, the MPI interposer and the benchmarks.

%package devel
Summary:        Development files for DPU offload
Requires:       %{name}-client%{?_isa} = %{version}-%{release}

%description devel
Headers, pkg-config and CMake files.
%endif

%package dpu
Summary:        Agent and daemon that move MPI traffic on a BlueField DPU
Requires:       tar

%description dpu
The agent, its systemd unit (not enabled) and the daemon.

%prep
%setup -q

%build
export PKG_CONFIG_PATH=${PKG_CONFIG_PATH:+$PKG_CONFIG_PATH:}%{_libdir}/openmpi/lib/pkgconfig:%{_libdir}/mpich/lib/pkgconfig
cmake -B build/release %{?cmake_options} %{?slurm_prefix:-DSLURM_INCLUDE_DIR=%{slurm_prefix}/include} \
  -DCMAKE_INSTALL_PREFIX=%{_prefix} -DCMAKE_INSTALL_LIBDIR=%{_lib} \
  -DDPUO_HOST=%{?with_host:ON}%{!?with_host:OFF}
cmake --build build/release %{?_smp_mflags}

# CMake's install components decide what goes into which package.
%install
for component in %{?with_host:plugin client dev} dpu; do
  DESTDIR=%{buildroot} cmake --install build/release --component $component
  sed '\|/share/man/|s|$|*|' build/release/install_manifest_$component.txt >$component.files
done

%post dpu
if [ -d /run/systemd/system ]; then systemctl daemon-reload || :; fi

%preun dpu
if [ $1 = 0 ] && [ -d /run/systemd/system ]; then
  systemctl disable --now dpu-offload-agent.service || :
fi

%if %{with host}
%files slurm -f plugin.files

%files client -f client.files
%dir %{_libdir}/dpu-offload

%files devel -f dev.files
%endif

%files dpu -f dpu.files
