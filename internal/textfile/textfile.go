// Package textfile reads text as editors and shells really save it.
package textfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

var lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n")

// Decode returns data, which is UTF-8 or UTF-16 with or without a byte-order
// mark, as UTF-8 with "\n" line ends.
func Decode(data []byte) (string, error) {
	text := string(data)
	if strings.HasPrefix(text, "\xff\xfe\x00\x00") || strings.HasPrefix(text, "\x00\x00\xfe\xff") {
		return "", errors.New("the file is UTF-32; save it as UTF-8")
	}
	if order := utf16Order(data); order != nil {
		if len(data)%2 != 0 {
			return "", errors.New("the file looks like UTF-16 but has an odd length; save it as UTF-8")
		}
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = order.Uint16(data[2*i:])
		}
		text = string(utf16.Decode(units))
	}
	text = lineEnds.Replace(strings.TrimLeft(text, "\ufeff"))
	text = strings.TrimSuffix(text, "\x1a") // the end mark of old DOS tools
	for i, line := range strings.Split(text, "\n") {
		if strings.ContainsRune(line, 0) {
			return "", fmt.Errorf("line %d has NUL bytes: the file is not text, or mixes UTF-8 with UTF-16; save it as UTF-8", i+1)
		}
		if !utf8.ValidString(line) {
			return "", fmt.Errorf("line %d is not UTF-8 (perhaps Latin-1 or Windows-1252); save the file as UTF-8", i+1)
		}
	}
	return text, nil
}

// utf16Order returns nil unless data is UTF-16. Without a mark it relies on the
// first character being ASCII.
func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case len(data) < 2:
		return nil
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}), data[0] != 0 && data[1] == 0:
		return binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}), data[0] == 0 && data[1] != 0:
		return binary.BigEndian
	}
	return nil
}
