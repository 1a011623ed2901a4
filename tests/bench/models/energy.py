"""GPU energy for an epoch, with one batch size held out at a time."""

from scoring import Figure, Outcome, fit_and_predict, grouped, mean_error, read_rows

# The files give epochs. The data set's size cancels out of every ratio, so any will do.
SAMPLES_PER_EPOCH = 100000


def sample(row):
    batch = int(row["batch_size"])
    return {
        "gpu": row["gpu"],
        "nodes": 1,
        "gpus": 1,
        "local_batch": batch,
        "step_seconds": float(row["time_per_epoch_s"]) * batch / SAMPLES_PER_EPOCH,
        "gpu_watts": float(row["average_power_w"]),
    }


def figures(folder):
    energy, rated, time, power = [], [], [], []
    jobs = grouped(read_rows(folder / "power.csv"), "gpu", "dataset", "network", "optimizer")
    for rows in jobs.values():
        limit_watts = max(float(row["power_limit_w"]) for row in rows)
        samples = [sample(row) for row in rows if float(row["power_limit_w"]) == limit_watts]
        for asked in samples:
            known = [s for s in samples if s["local_batch"] != asked["local_batch"]]
            answer = fit_and_predict(known, [asked])[0]
            seconds, watts = float(answer["step_seconds"]), float(answer["gpu_watts"])
            joules = asked["step_seconds"] * asked["gpu_watts"]
            energy.append(Outcome(joules, seconds * watts))
            rated.append(Outcome(joules, seconds * limit_watts))
            time.append(Outcome(asked["step_seconds"], seconds))
            power.append(Outcome(asked["gpu_watts"], watts))
    yield Figure("energy at a held-out batch size: mean error", mean_error(energy), at_most=0.13)
    yield Figure("  its time", mean_error(time))
    yield Figure("  its power", mean_error(power))
    yield Figure("the same time at the GPU's rated power: mean error", mean_error(rated))
