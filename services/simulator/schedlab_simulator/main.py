"""schedlab-simulator."""

from schedlab_common.service import Service, run_service
from schedlab_common.streams import RUN_STOPPED, SIMULATORS, TRIALS_WAIT
from schedlab_simulator.settings import SimulatorSettings


async def serve(settings: SimulatorSettings, service: Service) -> None:
    from schedlab_simulator.processes import Processes
    from schedlab_simulator.worker import Worker

    processes = Processes(settings, service.replica)
    await processes.start()
    nc = await service.connect()
    worker = Worker(settings, nc, service.replica, processes)
    await nc.subscribe(RUN_STOPPED, cb=worker.on_run_stopped)
    await nc.subscribe(TRIALS_WAIT, cb=worker.on_trials_wait)
    await nc.subscribe(SIMULATORS, cb=worker.on_roll_call)
    try:
        await service.run_until_stopped(worker.take_orders(), processes.tend())
    finally:
        await worker.stop()
        await processes.close()


def main() -> None:
    run_service("simulator", SimulatorSettings, serve)


if __name__ == "__main__":
    main()
