extern "C" void throw_exception(void)
{
    throw 1;
}

extern "C" void catch_exception(void (*work)(void))
{
    try {
        work();
    } catch (int) {
    }
}
