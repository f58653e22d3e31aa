"""The one parsed form of a transcript, which raters and judges both get."""
