# shellcheck shell=bash
# Settings and functions for ./run and the scripts of its verbs. Source it from the checkout's root.

export FILPROVE_CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/filprove
toolchain=$FILPROVE_CACHE/toolchain
jobs=${FILPROVE_JOBS:-$(nproc)}
build_dir=build${FILPROVE_SANITIZE:+-${FILPROVE_SANITIZE//,/-}}

export PATH=$toolchain/bin:$PATH
export CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1
export CARGO_TARGET_DIR=$FILPROVE_CACHE/cargo
export PYTHONDONTWRITEBYTECODE=1

fail() {
  echo "run: $*" >&2
  exit 1
}

need() {
  local program
  for program; do
    command -v "$program" >/dev/null || fail "$program is needed for this, and is not on PATH"
  done
}

# Prints the path of a conda package manager. With none installed, offers to fetch micromamba.
package_manager() {
  local own=$FILPROVE_CACHE/micromamba name answer=
  for name in micromamba mamba conda "$own"; do
    command -v "$name" && return
  done
  if [ -t 0 ]; then
    read -rp "The toolchain comes from conda-forge. Download micromamba to $own? [y/N] " answer
  fi
  [[ $answer == [yY]* ]] || fail "install micromamba, mamba or conda, then run this again"
  need curl
  curl -fsSL -o "$own.part" \
    https://github.com/mamba-org/micromamba-releases/releases/latest/download/micromamba-linux-64 ||
    fail "could not download micromamba"
  chmod +x "$own.part" && mv "$own.part" "$own" && echo "$own"
}

# ensure_environment PREFIX FILE: creates or updates PREFIX, unless it was last made from FILE.
ensure_environment() {
  local prefix=$1 file=$2 stamp=$1/.made-from.yml manager action
  cmp -s "$file" "$stamp" && return
  mkdir -p "$FILPROVE_CACHE"
  manager=$(package_manager) || exit
  (
    flock 9
    cmp -s "$file" "$stamp" && exit
    echo "run: installing the packages of $file in $prefix" >&2
    case ${manager##*/}:$([ -d "$prefix/conda-meta" ] && echo update) in
      micromamba:) action=(create --yes) ;;
      micromamba:update) action=(install --yes) ;;
      *:) action=(env create) ;;
      *) action=(env update) ;;
    esac
    "$manager" "${action[@]}" --quiet --prefix "$prefix" --file "$file" >&2 </dev/null &&
      cp "$file" "$stamp"
  ) 9>"$prefix.lock" || fail "could not install the packages of $file"
}

# cached NAME: prints a variable of the build's CMake cache.
cached() {
  sed -n "s/^$1:[A-Z]*=//p" "$build_dir/CMakeCache.txt"
}

# Prepares $build_dir from the FILPROVE_ variables. A setting stays until it is changed.
configure() {
  local settings=() name setting
  for name in FILPROVE_CUDA FILPROVE_CUDA_ARCHS FILPROVE_QUICK FILPROVE_SANITIZE FILPROVE_TESTS; do
    [ -z "${!name:-}" ] || settings+=("$name=${!name}")
  done
  if [ ! -f "$build_dir/build.ninja" ]; then
    [ -z "${FILPROVE_SANITIZE:-}" ] || settings=(FILPROVE_CUDA=OFF "${settings[@]}")
    ! nvidia-smi -L &>/dev/null || settings=(FILPROVE_CUDA_ARCHS=native "${settings[@]}")
    # -Wno-dev, since the CMake files of SQLiteCpp use a deprecated target.
    cmake -S . -B "$build_dir" -G Ninja -Wno-dev -DCMAKE_PREFIX_PATH="$toolchain" \
      -DCMAKE_CXX_COMPILER="$toolchain/bin/x86_64-conda-linux-gnu-g++" \
      -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DCMAKE_CUDA_COMPILER_LAUNCHER=ccache \
      -DCMAKE_BUILD_RPATH="$toolchain/lib" "${settings[@]/#/-D}"
    return
  fi
  for setting in "${settings[@]}"; do
    if [ "$(cached "${setting%%=*}")" != "${setting#*=}" ]; then
      cmake -B "$build_dir" "${settings[@]/#/-D}"
      return
    fi
  done
}

# build [TARGET...]
build() {
  configure && ninja -C "$build_dir" -j "$jobs" "$@" || return
  local archs
  archs=$(cached FILPROVE_CUDA_ARCHS)
  if [[ $(cached FILPROVE_CUDA) == ON && $archs != native ]]; then
    echo "run: this build is for GPUs of compute capability" \
      "$(sed -E 's/([0-9])(-[a-z]+)?(;|$)/.\1\3/g; s/;/, /g; s/9\.0/& (H100, H200)/' <<<"$archs")" \
      "only; FILPROVE_CUDA_ARCHS names others" >&2
  fi
}

# Cargo goes by file times, and would compile the oracle for minutes in every new clone.
build_oracle() {
  local sources stamp=$CARGO_TARGET_DIR/release/oracle.made-from
  sources=$(cat interop/oracle/Cargo.toml interop/oracle/src/*.rs | sha256sum)
  [[ -x ${stamp%.*} && -f $stamp && $(<"$stamp") == "$sources" ]] && return
  need cargo
  cargo build --release --jobs "$jobs" --manifest-path interop/oracle/Cargo.toml &&
    echo "$sources" >"$stamp"
}

# cargo_damocles VERB [ARGUMENT...]: for the crate around Damocles's producer, which is built apart
# from the oracle and without optimisation.
cargo_damocles() {
  cargo "$1" --quiet --jobs "$jobs" --manifest-path interop/damocles/Cargo.toml \
    --target-dir "$CARGO_TARGET_DIR/damocles" "${@:2}"
}

# The Go client's stubs are generated from the service's own definition.
generate_go_stubs() {
  need go
  local proto plugin arguments=()
  proto=$(find proto -name proving.proto -printf %P)
  for plugin in go go-grpc; do
    arguments+=("--plugin=protoc-gen-$plugin=$(go tool -C interop/client -n "protoc-gen-$plugin")"
      "--${plugin}_out=interop/client"
      "--${plugin}_opt=module=filprove/interop/client,M$proto=filprove/interop/client/cuzkv1")
  done
  protoc -Iproto "${arguments[@]}" "$proto"
}

dev_params=$FILPROVE_CACHE/dev-params

# ensure_dev_key CIRCUIT: makes its development key, unless an earlier run has.
ensure_dev_key() {
  local filprove=$build_dir/bin/filprove
  mkdir -p "$dev_params"
  (
    flock 9
    [[ $("$filprove" params list --params "$dev_params" --dev-params) =~ $'\n'$1\ +development ]] && exit
    echo "run: making an insecure key for $1 in $dev_params" >&2
    "$filprove" params generate "$1" --params "$dev_params"
  ) 9>"$dev_params.lock"
}
