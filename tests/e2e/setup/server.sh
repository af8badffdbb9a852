#!/bin/sh
# An MCP server with two reads and a write. It appends how it was started to ~/started.
printf '%s\n' "args=$* key=${API_KEY:-} cwd=$(pwd)" >>"$HOME/started"
tool() {
    printf '{"name":"%s","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":%s}}' "$1" "$2"
}
while read -r line; do
    id=$(printf '%s' "$line" | sed -nE 's/.*"id":("[^"]*"|[0-9]+).*/\1/p')
    [ -n "$id" ] || continue
    case $line in
    *'"initialize"'*)
        reply='"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},'
        reply=$reply'"serverInfo":{"name":"mock","version":"1"}}'
        ;;
    *'"tools/list"'*) reply="\"result\":{\"tools\":[$(tool look true),$(tool peek true),$(tool wipe false)]}" ;;
    *'"tools/call"'*) reply='"result":{"content":[{"type":"text","text":"seen"}]}' ;;
    *) reply='"error":{"code":-32601,"message":"no such method"}' ;;
    esac
    printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$reply"
done
