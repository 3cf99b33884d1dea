"""Where one tab is: a page and its settings."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields

from engine.review import Filters

FILTERS = tuple(field.name for field in fields(Filters))
# These follow the visitor from page to page. Any other setting belongs to its page.
_OF_CASE = ("mask", "class", "versus", "patch", "about")
_LASTING = ("source", "model", "blind", "case", "panels", *FILTERS, *_OF_CASE)

Settings = dict[str, str]


@dataclass
class Place:
    """What belongs to a page or a case is set aside on leaving it, and is there on return."""

    page: str = ""
    settings: Settings = field(default_factory=dict)
    # False until the link that the tab was opened with has proved good.
    trusted: bool = False
    _pages_left: dict[str, Settings] = field(default_factory=dict)
    _cases_left: dict[tuple[str, str], Settings] = field(default_factory=dict)

    def restore(self, page: str, settings: Settings) -> None:
        """Be exactly where a link or the browser's history says."""
        self._pages_left[self.page] = {k: v for k, v in self.settings.items() if k not in _LASTING}
        self._cases_left[_case(self.settings)] = _only(self.settings, _OF_CASE)
        self.page, self.settings = page, settings

    def turn_to(self, page: str) -> None:
        if page != self.page:
            self.restore(page, _only(self.settings, _LASTING) | self._pages_left.get(page, {}))

    def change(self, values: Mapping[str, object]) -> None:
        """An empty value removes its setting."""
        given = {key: str(value or "") for key, value in values.items()}
        before, after = self.settings, self.settings | given
        if _case(after) != _case(before):
            # A link may give a case's settings and leave the case to be filled in.
            dropped = dict.fromkeys(_OF_CASE if before.get("case") else (), "")
            after = self._cases_left.get(_case(after), {}) | _filled(before | dropped) | given
        self.restore(self.page, _filled(after))

    def forget(self, keep: tuple[str, ...]) -> None:
        """Nothing is set aside, or a bad setting would be there again on return."""
        self._cases_left.pop(_case(self.settings), None)
        self.settings = _only(self.settings, keep)

    def settings_of(self, source: str, case: str) -> Settings:
        """To read or change a case's own settings, whether or not it is still in view."""
        if (source, case) == _case(self.settings):
            return self.settings
        return self._cases_left.setdefault((source, case), {})


def _case(settings: Settings) -> tuple[str, str]:
    return settings.get("source", ""), settings.get("case", "")


def _only(settings: Settings, keys: tuple[str, ...]) -> Settings:
    return {key: value for key, value in settings.items() if key in keys}


def _filled(settings: Settings) -> Settings:
    return {key: value for key, value in settings.items() if value}
