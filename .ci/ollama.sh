# shellcheck shell=bash
# Source this to start a real Ollama server for the tests, on a free loopback port:
#
#     source .ci/ollama.sh [SIZE ...]     # sizes of SmolLM2-Instruct to import; 135M by default
#     pytest; stop_ollama
#
# It exports MESA_TIMA_TEST_OLLAMA (the server's URL) and names the models smollm2-135m, smollm2-1.7b.
# The embedding model all-minilm is always there.
# It needs micromamba, uv and curl. Downloads are kept in the user's cache folder, so only the first run is slow.

# A slow mirror needs patience, but a timeout of more than some weeks overflows in the Hub's client.
export HF_HUB_ETAG_TIMEOUT=600

stop_ollama() {
    [ -n "${ollama_pid:-}" ] || return 0
    kill "$ollama_pid" 2>/dev/null || true
    wait "$ollama_pid" 2>/dev/null || true
    unset ollama_pid MESA_TIMA_TEST_OLLAMA
}

import_smollm2() {
    local cache=$1 host=$2 size=$3
    local name weights="$cache/SmolLM2-$size-Instruct"
    name=$(echo "smollm2-$size" | tr '[:upper:]' '[:lower:]')
    OLLAMA_HOST=$host "$cache/ollama/bin/ollama" show "$name" >/dev/null 2>&1 && return
    uv tool run --quiet --from huggingface_hub hf download --quiet "HuggingFaceTB/SmolLM2-$size-Instruct" \
        config.json generation_config.json model.safetensors special_tokens_map.json tokenizer.json \
        tokenizer_config.json --local-dir "$weights" >/dev/null || return
    # One thread, because two spin against each other when the tests keep the cores busy.
    cat >"$weights/Modelfile" <<'MODELFILE'
FROM .
TEMPLATE """{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
PARAMETER stop <|im_start|>
PARAMETER num_thread 1
MODELFILE
    OLLAMA_HOST=$host "$cache/ollama/bin/ollama" create "$name" -f "$weights/Modelfile" \
        >"$weights.log" 2>&1 || { cat "$weights.log" >&2; return 1; }
    rm -r "$weights"  # Ollama keeps its own copy
}

import_minilm() {
    local cache=$1 host=$2
    local weights=$cache/all-MiniLM-L6-v2 file digest files=
    local names=(1_Pooling/config.json config.json model.safetensors modules.json special_tokens_map.json
        tokenizer.json tokenizer_config.json)
    OLLAMA_HOST=$host "$cache/ollama/bin/ollama" show all-minilm >/dev/null 2>&1 && return
    uv tool run --quiet --from huggingface_hub hf download --quiet sentence-transformers/all-MiniLM-L6-v2 \
        "${names[@]}" --local-dir "$weights" >/dev/null || return
    # Through the API, because `ollama create` loses the folder of 1_Pooling/config.json.
    for file in "${names[@]}"; do
        digest=sha256:$(sha256sum <"$weights/$file" | cut -d' ' -f1)
        curl -fsS --noproxy '*' -X POST -T "$weights/$file" "$host/api/blobs/$digest" || return
        files+=${files:+,}\"$file\":\"$digest\"
    done
    curl -fsS --noproxy '*' -o /dev/null "$host/api/create" \
        -d '{"model": "all-minilm", "stream": false, "parameters": {"num_thread": 1}, "files": {'"$files"'}}' || return
    rm -r "$weights"
}

start_ollama() {
    local cache="${XDG_CACHE_HOME:-$HOME/.cache}/mesa-tima-ci" host size
    mkdir -p "$cache"
    [ -x "$cache/ollama/bin/ollama" ] ||
        micromamba create -y -q -p "$cache/ollama" --override-channels -c conda-forge "ollama=*=cpu*" || return
    host=http://127.0.0.1:$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
    HOME=$cache OLLAMA_HOST=$host OLLAMA_MODELS=$cache/models OLLAMA_NO_CLOUD=1 \
        "$cache/ollama/bin/ollama" serve >"$cache/server.log" 2>&1 &
    ollama_pid=$!
    curl -fs --noproxy '*' --retry 60 --retry-delay 1 --retry-connrefused -o /dev/null "$host/api/version" ||
        { cat "$cache/server.log" >&2; return 1; }
    for size in "${@:-135M}"; do
        import_smollm2 "$cache" "$host" "$size" || return
    done
    import_minilm "$cache" "$host" || return
    export MESA_TIMA_TEST_OLLAMA=$host
}

start_ollama "$@" || { stop_ollama; return 1; }
