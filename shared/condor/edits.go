package condor

import (
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	"jobrace/shared/job"
)

// Peers get a job as it was when its ad was read. These attributes tell later whether it has been edited since.
const (
	// seenAttribute lists the digests of the jobs that were read together.
	seenAttribute = "JobraceSeen"
	// watchedAttribute lists the custom attributes that the digests cover.
	watchedAttribute = "JobraceWatched"
)

// defining are the attributes outside the table of keywords that say what a job does.
var defining = strings.Fields(`args arguments cmd env environment err in iwd out requirements shouldtransferfiles`)

func digest(ad Ad, watched []string) string {
	sum := crc32.NewIEEE()
	for _, name := range slices.Sorted(maps.Keys(ad)) {
		counts := slices.ContainsFunc(keywords, func(k keyword) bool {
			return k.class != Advisory && k.class != Credential && strings.EqualFold(k.attribute, name)
		})
		if counts || strings.HasPrefix(name, "request") || slices.Contains(defining, name) ||
			slices.Contains(watched, name) {
			fmt.Fprintln(sum, name, ad[name].Expression)
		}
	}
	return fmt.Sprintf("%08x", sum.Sum32())
}

// Seen returns the settings for condor_qedit that note how the ads were when these options were read from them.
func Seen(ads []Ad, options job.Options) []string {
	var watched, digests []string
	for _, option := range options {
		if name, isCustom := customName(strings.ToLower(option.Name)); isCustom && !slices.Contains(watched, name) {
			watched = append(watched, name)
		}
	}
	for _, ad := range ads {
		digests = append(digests, digest(ad, watched))
	}
	list := func(words []string) string { return Quote(strings.Join(slices.Compact(words), " ")) }
	return []string{seenAttribute + "=" + list(digests), watchedAttribute + "=" + list(watched)}
}

// WasSeen reports whether a job has the settings of Seen.
func WasSeen(ad Ad) bool { return ad.Has(seenAttribute) }

// Edited reports whether what a job does or asks for has changed since it was Seen.
func Edited(ad Ad) bool {
	watched := strings.Fields(ad.Text(watchedAttribute))
	return WasSeen(ad) && !strings.Contains(ad.Text(seenAttribute), digest(ad, watched))
}
