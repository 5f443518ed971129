"""What a run knows its input by."""

from segmentry.skills.errors import InputError
from segmentry.skills.reading import sources
from segmentry.skills.reading.choices import is_line
from segmentry.skills.reading.related.catalogue import places_of
from segmentry.skills.stores import downloaded, is_database
from segmentry.tasks.settings import Settings
from segmentry.tasks.workspace import digest


def fingerprint_of(settings: Settings) -> str:
    """Of the data and its dictionaries, so that a stage is done again once one is corrected."""
    paths = [downloaded(e) for e in settings.dictionary if not is_line(e) and e != "none"]
    files = [path for path in paths if path.is_file()]
    data = _data_fingerprint(settings)
    return digest(data, sources.fingerprint(files)) if files else data


def _data_fingerprint(settings: Settings) -> str:
    """A file is known by its content. A database's content is only known once it has been read."""
    if settings.data is None or is_database(settings.data):
        return digest(settings.data)
    try:
        related = [
            place.source for _, place in places_of(settings.data, None, settings.related, None)
        ]
        return sources.fingerprint(
            [f for source in (settings.data, *related) for f in sources.files_of(source)]
        )
    except (InputError, OSError):
        return digest(settings.data)  # the examiner says what is wrong
