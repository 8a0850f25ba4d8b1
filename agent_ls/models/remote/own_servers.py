"""Reads the pages on which llama-server and LM Studio say more than their lists of models do."""

from agent_ls.models.loose_json import Json, count_at, objects_at, text_at
from agent_ls.models.remote.facts import Facts, flag_at, size_in


def llama_server_facts(properties: Json) -> Facts:
    return Facts(
        window=count_at(properties, "default_generation_settings", "n_ctx") or None,
        calls_tools=flag_at(properties, "chat_template_caps", "supports_tools"),
        sees_images=flag_at(properties, "modalities", "vision"),
    )


def lm_studio_facts(page: Json, model: str) -> Facts:
    """A model goes by its key, or by the name of one of its loaded instances."""
    for entry in objects_at(page, "models"):
        instances = objects_at(entry, "loaded_instances")
        named = [each for each in instances if each.get("id") == model]
        if named or entry.get("key") == model:
            loaded = next(iter(named or instances), None)
            return Facts(
                window=count_at(loaded, "config", "context_length") or None,
                parameter_count=size_in(text_at(entry, "params_string")),
                calls_tools=flag_at(entry, "capabilities", "trained_for_tool_use"),
                sees_images=flag_at(entry, "capabilities", "vision"),
                is_loaded=loaded is not None,
            )
    return Facts()


def lm_studio_embedders(page: Json) -> set[str]:
    return {text_at(entry, "key") for entry in objects_at(page, "models") if entry.get("type") == "embedding"}
