// A program that does nothing or, without -DMAIN, whose `main` is in a library that it links.
#ifdef MAIN
int main() {}
#endif
