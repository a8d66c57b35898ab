"""`make bench-live`: 30 students each create a VM within 3 s, first directly and then through the gateway."""

from statistics import median

from tests.benchmarks import crowd
from tests.benchmarks.classroom import ARRIVAL_SECONDS

STUDENTS = 30


def test_a_class_creates(live, gateway, new_sandbox):
    boxes = [new_sandbox() for _ in range(STUDENTS)]
    logins = [box.log_in().headers for box in boxes]
    read = f"/nodes/{live.target.node}/qemu/{boxes[0].vm()}/config"
    direct = None
    for name, door in {"direct": live.api, "gateway": live.api.through(gateway)}.items():
        vmids = [box.new_vmid() for box in boxes]

        async def create(student, number, vmids=vmids):
            box = boxes[number]
            config = box.vm_config(vmid=vmids[number], pool=box.pool, scsi0=f"{box.storage}:0.0625")
            await student.task(f"/nodes/{box.node}/qemu", **config)

        doors = [crowd.Door(door.url, door.verify)]
        outcome = crowd.arrive(doors, logins, create, within=ARRIVAL_SECONDS, reader=logins[0], read=read)
        direct = direct or outcome
        print(
            f"\n{STUDENTS} creates, {name}: {STUDENTS - len(outcome.refusals)} succeed; "
            f"{outcome.seconds:.1f} s, {outcome.seconds / direct.seconds:.2f} times direct; "
            f"median wait {median(outcome.waits):.2f} s, longest {max(outcome.waits):.2f} s; "
            f"95% read {crowd.percentile(outcome.reads, 0.95):.3f} s",
            *outcome.refusals,
            sep="\n  ",
        )
    assert not outcome.refusals
    for box in boxes:
        box.wait_for_release()
