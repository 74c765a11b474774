# shellcheck shell=bash
# Argument handling for the recipes, which run their filter chain through cudafilters-transcode.
set -euo pipefail

# In a checkout, the program and the plugin in build/ serve unless the environment names others.
recipe_directory=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
export PATH=$PATH:$recipe_directory/../build/transcode
[[ ! -d $recipe_directory/../build/gst ]] || export GST_PLUGIN_PATH=${GST_PLUGIN_PATH-$recipe_directory/../build/gst}

# Parts of --help that a recipe may replace. The last two surround `chain` in the gst-launch-1.0 line.
input_kinds="a file, a pipe, a URI, a camera such as /dev/video0, or 'test'"
launch_source='filesrc location=input.mp4 ! decodebin'
launch_sink='videoconvert ! autovideosink'

# shellcheck disable=SC2154 # The recipe sets `chain`.
print_usage() {
  sed -n '2,/^$/s/^# \?//p' "$0"
  cat <<END

INPUT is $input_kinds.
OUTPUT ends in .mp4, .mov, .mkv, .webm, .png or .jpg; without it a window opens.
The options are those of cudafilters-transcode, such as --size 1280x, --codec h265 and --quality 90.

The same filter in a plain pipeline:

  gst-launch-1.0 $launch_source ! ${chain//$'\n'/$' \\\n  '} ! $launch_sink
END
}

# Maps a property to the names of the elements that get it, separated by spaces. Other properties go to `main`.
declare -A property_elements=()

# add_property PROPERTY=VALUE
add_property() {
  local element
  for element in ${property_elements[${1%%=*}]-main}; do options+=("--set=$element.$1"); done
}

# parse_arguments INPUT_COUNT [ARGUMENT]...
# Sets the arrays `inputs`, `output` (empty or one path) and `options`.
parse_arguments() {
  local input_count=$1 operands=()
  options=()
  while shift && (($# > 0)); do
    case $1 in
      -h | --help) print_usage && exit ;;
      --strip-metadata | --*=*) options+=("$1") ;;
      --*)
        (($# > 1)) || { echo "Error: $1 needs a value" >&2 && exit 2; }
        options+=("$1=$2") && shift
        ;;
      *) if [[ $1 =~ ^[a-z][a-z0-9_-]*= && ! -e $1 ]]; then add_property "$1"; else operands+=("$1"); fi ;;
    esac
  done
  ((${#operands[@]} == input_count || ${#operands[@]} == input_count + 1)) || { print_usage >&2 && exit 2; }
  inputs=("${operands[@]:0:input_count}")
  output=("${operands[@]:input_count}")
}

# redirect_properties ELEMENT PROPERTY...
# Makes these properties in `options` go to ELEMENT instead of `main`.
redirect_properties() {
  local property
  for property in "${@:2}"; do options=("${options[@]/#--set=main.$property=/--set=$1.$property=}"); done
}

# run_transcoder CHAIN [OPTION]...
# The user's options follow these, and so override them.
run_transcoder() {
  command -v cudafilters-transcode >/dev/null ||
    { echo "Error: cudafilters-transcode was not found. Install cudafilters, or run tools/demo." >&2 && exit 1; }
  exec cudafilters-transcode "--filter=$1" "${@:2}" "${options[@]}" -- "${inputs[0]}" "${output[@]}"
}
