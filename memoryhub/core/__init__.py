"""Small parts that every feature uses, and that know nothing about memories."""
