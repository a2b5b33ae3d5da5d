"""Serving the page's scripts from disk, so that it needs no network."""

from pathlib import Path

from solara.server import cdn_helper, settings

# Solara asks for the first. `solara-assets` holds the second, which Solara's own code is written to accept.
_WANTED, _INSTALLED = "solara-vuetify-app@10.2.0", "solara-vuetify-app@10.1.1"
_find_as_solara_does = cdn_helper.get_preinstalled_path


def _find_script(path: str) -> Path | None:
    if found := _find_as_solara_does(path):
        return found
    folder = settings.assets.proxy_cache_dir.resolve()
    installed = (folder / str(path).replace(_WANTED, _INSTALLED)).resolve()
    return installed if installed.is_relative_to(folder) and installed.is_file() else None


def use_installed_scripts() -> None:
    """Have Solara's server look in the `solara-assets` package before it downloads a script."""
    cdn_helper.get_preinstalled_path = _find_script
