"""Who meets whom in a day model: at home, in school classes, in work groups and in the community."""

from mesa_tima.contacts.network import Contacts
from mesa_tima.contacts.pairs import SETTINGS, Pairs

__all__ = ["SETTINGS", "Contacts", "Pairs"]
