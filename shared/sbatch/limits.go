package sbatch

// A job past one of these limits stays home. docs/limits.md states them.
const (
	// maxTask is the highest index that Slurm can be configured to take.
	maxTask           = 4_000_000
	maxComponents     = 128
	maxDirectiveBytes = 1 << 20
	maxDirectiveWords = 10_000
	// maxFileName is the longest path that Linux opens.
	maxFileName = 4096
)
