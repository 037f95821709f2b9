"""The ranks of a job on two simulated cards, each of which spins for the other after a step."""

SLOWER_STEP = 0.012


def coupled_ranks(machine, compute):
    """Starts them, and returns the Loop of the one with the longer step."""
    machine.simulate("2x24GiB")
    puppet = machine.puppet(machine.tenant(compute=compute)).open()
    flags = puppet("cuMemHostAlloc ? 4096 3")
    steps = {}
    for card, seconds, (own, peer) in ((0, 0.010, (0, 64)), (1, SLOWER_STEP, (64, 0))):
        stream = puppet.open(card).stream()
        steps[puppet.context] = (
            puppet.work(seconds, stream),
            puppet.launch("set_flag", stream, flags + own),
            puppet.launch("wait_flag", stream, flags + peer),
            f"cuStreamWriteValue32_v2 {stream} {flags + peer} 0 0",
            f"cuStreamSynchronize {stream}",
        )
    for context, commands in steps.items():
        puppet("cuCtxSetCurrent", context)
        loop = puppet.loop(*commands)
    return loop
