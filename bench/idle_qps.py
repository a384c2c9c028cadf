"""Run on a blade: holds as many connected, idle queue pairs as its argument says, until it is killed."""

import signal
import sys


def main() -> None:
    import pyverbs.enums as enums  # type: ignore[import]
    from pyverbs import addr, cq, device, pd, qp

    context = device.Context(name="rxe0")
    domain, completions = pd.PD(context), cq.CQ(context, 16)
    creation = qp.QPInitAttr(qp_type=enums.IBV_QPT_RC, scq=completions, rcq=completions)
    held = [qp.QP(domain, creation, qp.QPAttr()) for _ in range(int(sys.argv[1]))]
    route = addr.GlobalRoute(dgid=context.query_gid(1, 1), sgid_index=1)
    for index, pair in enumerate(held):
        attributes = qp.QPAttr()
        attributes.dest_qp_num = held[index ^ 1].qp_num
        attributes.ah_attr = addr.AHAttr(is_global=1, gr=route)
        pair.to_rts(attributes)
    print("ready", flush=True)
    signal.pause()


if __name__ == "__main__":
    main()
