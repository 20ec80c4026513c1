package bench

import (
	"encoding/binary"
	"fmt"
)

// A small payload is the number of its message, in its first 8 bytes.

func stamp(data []byte, number uint64) { binary.LittleEndian.PutUint64(data, number) }

func checkStamp(data []byte, want uint64) error {
	if got := binary.LittleEndian.Uint64(data); got != want {
		return fmt.Errorf("payload %d came in place of %d", got, want)
	}
	return nil
}

// fill writes every byte, as fast as the C library would: zeros, and the number
// in the first and last cache lines.
func fill(data []byte, number int) {
	clear(data)
	data[0], data[len(data)-64] = byte(number), 1
}

// scan reads one byte in 64.
func scan(data []byte, number int) error {
	sum := 0
	for i := 0; i < len(data); i += 64 {
		sum += int(data[i])
	}
	if sum != int(byte(number))+1 {
		return fmt.Errorf("payload %d has the sum %d", number, sum)
	}
	return nil
}
