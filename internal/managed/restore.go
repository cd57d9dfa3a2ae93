package managed

import (
	"encoding/json"

	"github.com/settle/settle/internal/tree"
)

// Restore returns a merge patch that gives an object the managedFields of old.
func Restore(old tree.Map) []byte {
	entries := tree.At[[]any](old, "metadata", "managedFields")
	if len(entries) == 0 {
		entries = []any{tree.Map{}} // an empty list would mean "leave them"
	}
	data, _ := json.Marshal(tree.Map{"metadata": tree.Map{"managedFields": entries}}) // they were JSON before
	return data
}
