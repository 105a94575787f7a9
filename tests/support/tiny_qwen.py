"""A tiny, randomly initialised Qwen3, packaged as Qwen3-Embedding is."""

import json
import string


def build_tiny_qwen(folder, seed=0, *, causal=False, **changes):
    import torch
    from tokenizers import Tokenizer, models, processors
    from transformers import PreTrainedTokenizerFast, Qwen3Config, Qwen3ForCausalLM, Qwen3Model

    end = "<|endoftext|>"
    vocabulary = {token: n for n, token in enumerate([end, "<unk>", *string.printable])}
    tokenizer = Tokenizer(models.BPE(vocabulary, [], unk_token="<unk>"))
    tokenizer.post_processor = processors.TemplateProcessing(f"$A {end}", special_tokens=[(end, 0)])
    PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, pad_token=end, eos_token=end
    ).save_pretrained(folder)
    torch.manual_seed(seed)
    shape = {
        "vocab_size": len(vocabulary),
        "hidden_size": 160,
        "intermediate_size": 64,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
        "head_dim": 16,
        "initializer_range": 0.2,
    }
    config = Qwen3Config(**shape | changes)
    (Qwen3ForCausalLM if causal else Qwen3Model)(config).to(torch.bfloat16).save_pretrained(folder)

    modules = {"Transformer": "", "Pooling": "1_Pooling", "Normalize": "2_Normalize"}
    files = {
        "modules.json": [
            {"idx": n, "name": str(n), "path": path, "type": f"sentence_transformers.models.{kind}"}
            for n, (kind, path) in enumerate(modules.items())
        ],
        "1_Pooling/config.json": {
            "word_embedding_dimension": 160,
            "pooling_mode_mean_tokens": False,
            "pooling_mode_lasttoken": True,
        },
        "config_sentence_transformers.json": {
            "prompts": {"query": "Instruct: any\nQuery:", "document": ""}
        },
    }
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(content))
    return folder
