// Package units reads and writes sizes and durations as people spell them.
package units

import (
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"time"
)

var sizePattern = regexp.MustCompile(`^\+?(\d{1,30}(?:\.\d{1,30})?|\.\d{1,30}) ?(?:([kmgt])(|i|ib|b)|b|bytes?)?$`)

// ParseSize reads a number of bytes. "2GiB", "2Gi" and "2g" are binary; "2 GB"
// is decimal.
func ParseSize(text string) (int64, error) {
	m := sizePattern.FindStringSubmatch(tidy(text))
	if m == nil {
		return 0, fmt.Errorf(`%.60q is not a size%s; write "2GiB", "1.5 GB", "512m" or a number of bytes`, text, commaHint(text))
	}
	size, _ := new(big.Rat).SetString(m[1])
	if m[2] == "" && strings.Contains(m[1], ".") {
		return 0, fmt.Errorf("%q has a decimal point but no unit such as GiB", text)
	}
	base := big.NewRat(1024, 1)
	if m[3] == "b" {
		base = big.NewRat(1000, 1)
	}
	for range strings.Index(" kmgt", m[2]) {
		size.Mul(size, base)
	}
	whole := new(big.Int).Quo(size.Num(), size.Denom())
	if !whole.IsInt64() {
		return 0, fmt.Errorf("%q is too large", text)
	}
	return whole.Int64(), nil
}

var binaryUnits = [...]string{"B", "KiB", "MiB", "GiB", "TiB"}

// ExactSize writes n so that ParseSize reads it back unchanged.
func ExactSize(n int64) string {
	unit := 0
	for ; n != 0 && n%1024 == 0 && unit < len(binaryUnits)-1; unit++ {
		n /= 1024
	}
	return fmt.Sprint(n, binaryUnits[unit])
}

// Size writes n, rounded, for a message.
func Size[N int | int64](n N) string {
	size, unit := float64(n), 0
	for ; size >= 1024 && unit < len(binaryUnits)-1; unit++ {
		size /= 1024
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", size), ".0") + " " + binaryUnits[unit]
}

var (
	durationTerm  = regexp.MustCompile(`([\d.]+) ?([a-zµμ]+) ?`)
	durationWords = map[string]string{
		"nanosecond": "ns", "nsec": "ns", "microsecond": "us", "usec": "us", "millisecond": "ms", "msec": "ms",
		"second": "s", "sec": "s", "minute": "m", "min": "m", "hour": "h", "hr": "h",
	}
)

// ParseDuration is time.ParseDuration in any letter case, with spaces and with
// units spelled out.
func ParseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(durationTerm.ReplaceAllStringFunc(tidy(text), func(term string) string {
		m := durationTerm.FindStringSubmatch(term)
		if short, ok := durationWords[strings.TrimSuffix(m[2], "s")]; ok {
			return m[1] + short
		}
		return m[1] + m[2]
	}))
	if err != nil {
		return 0, fmt.Errorf(`%.60q is not a duration%s; write a number and a unit, such as "50us", "30s" or "1m"`, text, commaHint(text))
	}
	return d, nil
}

func tidy(text string) string {
	return strings.ToLower(strings.Join(strings.Fields(text), " "))
}

func commaHint(text string) string {
	if strings.Contains(text, ",") {
		return " (a comma could separate thousands or decimals)"
	}
	return ""
}
