from benchmarks.paper import reliability, scalability, threshold

for experiment in (reliability, scalability, threshold):
    experiment.main()
