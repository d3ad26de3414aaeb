"""Pieces that every page shares. All of them keep the text of users and models as plain text."""
