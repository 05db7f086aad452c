# Starts an MCP server whose command was written for the host, such as /opt/homebrew/bin/uvx.
program=$1
shift
case $program in /* | '~'/*) [ -e "$program" ] || program=${program##*/} ;; esac
# With no uvx here, the setup has installed the package that it would have fetched.
if [ "$program" = uvx ] && ! type uvx &> /dev/null; then
    [ "$1" != --from ] || shift 2
    program=${1%%[@=<>~!\[]*}
    shift
fi
exec "$program" "$@"
