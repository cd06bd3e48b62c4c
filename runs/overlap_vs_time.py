"""Who finds the teacher just above GAMP's threshold? This is the campaign of `glmsim demo`."""

from arguments import parse

from glmsim.cli import demo_campaign

args = parse(
    __doc__, n=2000, instances=30, sweeps=2000, quick={"n": 50, "instances": 3, "sweeps": 50}
)
campaign = demo_campaign(args.n, args.instances, args.sweeps)
campaign.run(args.results / "overlap_vs_time.h5", workers=args.workers)
