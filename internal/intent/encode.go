package intent

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/settle/settle/internal/tree"
)

// unprintable matches what JSON allows in a string, and YAML refuses or takes for a line break.
var unprintable = regexp.MustCompile(`[\x{7f}-\x{9f}\x{feff}\x{fffe}\x{ffff}]`)

// Encode returns the request body of an apply: JSON that means the same to the server, which reads it as YAML.
func Encode(body tree.Map) ([]byte, error) {
	data, err := json.Marshal(body)
	if !slices.ContainsFunc(data, func(b byte) bool { return b >= 0x7f }) {
		return data, err
	}
	return unprintable.ReplaceAllFunc(data, func(char []byte) []byte {
		r, _ := utf8.DecodeRune(char)
		return fmt.Appendf(nil, `\u%04x`, r)
	}), err
}
