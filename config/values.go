package config

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/handoff/handoff/internal/units"
)

func wrongType(value any, want string) error {
	switch value.(type) {
	case map[string]any:
		return fmt.Errorf("want %s, not a table", want)
	case []any, []map[string]any:
		return fmt.Errorf("want %s, not a list", want)
	case string:
		return fmt.Errorf("want %s, not %.60q", want, value)
	}
	return fmt.Errorf("want %s, not %v", want, value)
}

// listValue lets one value stand for a list of one.
func listValue(value any) []any {
	if list, ok := value.([]any); ok {
		return list
	}
	return []any{value}
}

func strategyValue(value any) ([]string, error) {
	var names []string
	for _, item := range listValue(value) {
		name, ok := item.(string)
		if !ok {
			return nil, wrongType(item, "a name in quotes, or a list of names")
		}
		names = append(names, strings.Split(name, ",")...)
	}
	if len(names) == 0 {
		return nil, errors.New(`the list is empty; "auto" is the default`)
	}
	return names, nil
}

func sizeValue(value any) (size int64, err error) {
	switch v := value.(type) {
	case string:
		size, err = units.ParseSize(v)
	case int64:
		size = v
	case float64: // as in 2e9
		if size = int64(v); v != math.Trunc(v) || math.Abs(v) >= math.MaxInt64 {
			err = wrongType(v, `a whole number of bytes, or a size such as "1.5GiB"`)
		}
	default:
		err = wrongType(v, `a size such as "2GiB"`)
	}
	if err == nil && size <= 0 {
		err = fmt.Errorf("%v is less than one byte; leave the key out for the default", value)
	}
	return size, err
}

func durationValue(value any) (time.Duration, error) {
	if value == int64(0) {
		return 0, nil
	}
	text, ok := value.(string)
	if !ok {
		return 0, wrongType(value, `a number with a unit, in quotes, such as "50us" or "1m"`)
	}
	d, err := units.ParseDuration(text)
	if d < 0 {
		return 0, fmt.Errorf("%q is negative", text)
	}
	return d, err
}

func uidsValue(value any) ([]int, error) {
	var uids []int
	for _, item := range listValue(value) {
		uid, err := strconv.Atoi(strings.TrimSpace(fmt.Sprint(item)))
		if err != nil {
			return nil, wrongType(item, "numeric user IDs (see id -u)")
		}
		uids = append(uids, uid)
	}
	return uids, nil
}
