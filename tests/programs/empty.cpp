// A program whose `main` is in a library that it links.
