"""schedlab-simulator."""

from schedlab_common.service import Service, run_service
from schedlab_common.streams import RUN_STOPPED, SIMULATORS, TRIALS_WAIT
from schedlab_simulator.settings import SimulatorSettings


async def serve(settings: SimulatorSettings, service: Service) -> None:
    from schedlab_simulator.processes import Processes
    from schedlab_simulator.simulator import Simulator

    processes = Processes(settings, service.replica)
    await processes.start()
    nc = await service.connect()
    simulator = Simulator(settings, nc, service.replica, processes)
    await nc.subscribe(RUN_STOPPED, cb=simulator.on_run_stopped)
    await nc.subscribe(TRIALS_WAIT, cb=simulator.on_trials_wait)
    await nc.subscribe(SIMULATORS, cb=simulator.on_roll_call)
    try:
        await service.run_until_stopped(simulator.take_orders(), processes.tend())
    finally:
        await simulator.stop()
        await processes.close()


def main() -> None:
    run_service("simulator", SimulatorSettings, serve)


if __name__ == "__main__":
    main()
