"""Compares two versions: as text, as trees and as pictures."""
