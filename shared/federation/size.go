package federation

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// sizeUnits are powers of 1024, as in Slurm, however they are spelt.
const sizeUnits = "KMGT"

func (r *reader) size(f field) int64 {
	form := regexp.MustCompile(`^([0-9]+(?:\.[0-9]+)?) ?(?:([KMGT])I?)?(B?)$`)
	parts := form.FindStringSubmatch(strings.ToUpper(f.value.Value))
	if parts == nil || parts[2]+parts[3] == "" {
		r.wrongType(f, "a size with a unit, such as 500MiB or 4GiB")
		return 0
	}
	size, _ := strconv.ParseFloat(parts[1], 64)
	if parts[2] != "" {
		size *= math.Pow(1024, float64(strings.Index(sizeUnits, parts[2])+1))
	}
	if size < 1 || size > 1<<60 {
		r.wrongType(f, "a size between 1B and 1000000TiB")
	}
	return int64(size)
}

// FormatSize writes a number of bytes as the federation file takes it, rounded up to a tenth of its unit.
func FormatSize(bytes int64) string {
	size, unit := float64(bytes), "B"
	for i := 0; size >= 1024 && i < len(sizeUnits); i++ {
		size, unit = size/1024, sizeUnits[i:i+1]+"iB"
	}
	return fmt.Sprint(math.Ceil(size*10)/10, " ", unit)
}
