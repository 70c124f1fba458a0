"""Errors as an export's script words them. Its user has no contract to edit, and only the script's own flags."""

import re

from runner.features.new_rows import MissingFile

_KEY = r"`[a-z_.]+(?:: [^`]*)?`"
_KEY_AT_THE_START = r"^data\.(?:tables\.(\w+)[\w.]*|tensors\.[\w.]+|cohort|where|test): "
_END_OF_A_SENTENCE = r"(?<=\.)\s+(?=[A-Z])"
_ADVICE_BY_KEY = {
    "date_format": "Write dates as in 2024-01-31.",
    "decimal": "Save the file with commas between its cells, and numbers as in 1234.5.",
    "encoding": "Save the file as UTF-8, or in the encoding that the training file had.",
    "separator": "Save the file with the separator that the training file had.",
    "timezone": "Write the times as the training file had them.",
}
_USUAL_ADVICE = "Correct the file."


def for_the_script(error: Exception) -> str:
    """Return an error's message with advice that the script's user can follow, in place of any about the contract."""
    if isinstance(error, MissingFile):
        return f"{error} Or pass the folder that holds it: --data DIR."
    if isinstance(error, OSError):
        return f"{type(error).__name__} {error}"
    message = re.sub(_KEY_AT_THE_START, _name_of_table, str(error).strip())
    cause, *later_sentences = re.split(_END_OF_A_SENTENCE, message)
    about_the_contract = [sentence for sentence in later_sentences if re.search(_KEY, sentence)]
    if not about_the_contract:
        return message
    keys = " ".join(re.findall(_KEY, " ".join(about_the_contract)))
    advice = next((advice for key, advice in _ADVICE_BY_KEY.items() if key in keys), _USUAL_ADVICE)
    return " ".join([cause, *(sentence for sentence in later_sentences if sentence not in about_the_contract), advice])


def for_mlflow(message: str) -> str:
    """Return a message of the script with the model's config in place of the script's flags."""
    message = re.sub(r"--table (\S+)=FILE", r'"\1" under `tables` in the model config', message)
    return message.replace("--data DIR", "`data` in the model config")


def _name_of_table(key: re.Match[str]) -> str:
    return f'Table "{key[1]}": ' if key[1] else ""
