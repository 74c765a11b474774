# shellcheck shell=bash
# Functions and package lists for the scripts in tools/. Sourcing this file changes to the project's root directory.
set -euo pipefail
caller_dir=$PWD
cd "$(dirname "${BASH_SOURCE[0]}")/.."

build_packages=(g++ meson pkg-config ccache libtbb-dev libprotozero-dev libgl-dev libgstreamer1.0-dev
  libgstreamer-plugins-base1.0-dev libgstreamer-plugins-bad1.0-dev)
recipe_packages=(curl ffmpeg gstreamer1.0-tools gstreamer1.0-libav gstreamer1.0-x
  gstreamer1.0-plugins-{base,base-apps,good,bad,ugly})
export PATH=$PATH:/usr/local/cuda/bin

get_absolute_path() { (cd "$caller_dir" && realpath -m -- "$1"); }

install_packages() {
  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query -Wf '${Status}' "$package" 2>/dev/null) == *' installed'* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}"
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -yqq --no-install-recommends "${missing[@]}"
}

# Prints the architectures of this machine's GPUs that nvcc supports, or 75-virtual: PTX that runs on every supported GPU.
get_gpu_architectures() {
  local architectures
  architectures=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | tr -d . | sort -un |
    grep -xFf <(nvcc --list-gpu-code 2>/dev/null | sed 's/^sm_//') | awk '$1 >= 75' | paste -sd,) || true
  echo "${architectures:-75-virtual}"
}

# configure_build BUILD_DIRECTORY [MESON_OPTION]...
# A new build directory targets this machine's GPUs only. An existing one keeps its options.
configure_build() {
  install_packages "${build_packages[@]}" "${recipe_packages[@]}" lib{gtest,gmock,benchmark}-dev python3-gi \
    gir1.2-gst{reamer,-rtsp-server}-1.0 libopencv-{imgproc,photo}-dev
  command -v nvcc >/dev/null || echo "nvcc was not found, so this build runs on the CPU only."
  if [[ -e $1/build.ninja ]]; then
    meson setup --reconfigure "$@"
  else
    meson setup "-Dgpu_arch=$(get_gpu_architectures)" "$@"
  fi
}
