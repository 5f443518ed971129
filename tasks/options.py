"""Where a command works, which language model it asks, and its YAML file."""

from pathlib import Path
from typing import Any

from segmentry.skills.errors import InputError
from segmentry.skills.options import Memory, Options, Place, Text, option


class Places(Memory):
    """Where the work is done, and where the results go."""

    out: Text = option(None, "Output", "This run's folder. Default: a new one under --outputs.")
    outputs: Place = option("outputs", "Output", "The folder of runs, with its pointer 'latest'.")
    work_dir: Text = option(
        None, "Machine", "Where unfinished runs keep their stages. Default: under Prefect's home."
    )


class LanguageModel(Options):
    model: Text = option(
        None,
        "Language model",
        "A LiteLLM model, such as openai/gpt-4o-mini. Default: rules decide.",
    )
    api_base: Text = option(
        None, "Language model", "The model's address, if it is not the provider's."
    )
    show_prompts: bool = option(
        False, "Language model", "Keep all that is sent to the model, in prompts.txt."
    )
    model_timeout: float = option(60.0, "Language model", "Seconds to wait for a reply.", gt=0)
    max_calls: int = option(40, "Language model", "After this many calls, rules decide.", ge=0)
    max_cost: float = option(
        1.0, "Language model", "After this many US dollars, rules decide.", ge=0
    )


def read_config(path: str | Path) -> dict[str, Any]:
    import yaml

    try:
        values = yaml.safe_load(Path(path).read_bytes()) or {}
    except OSError as error:
        raise InputError(f"--config {path} cannot be read: {error.strerror}.") from None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)  # the text itself may hold a password
        raise InputError(
            f"--config {path} is not YAML{f', at line {mark.line + 1}' if mark else ''}."
        ) from None
    if not isinstance(values, dict):
        raise InputError(f"--config {path} must map settings to values, as in 'k: 5'.")
    return {str(name).replace("-", "_"): value for name, value in values.items()}
