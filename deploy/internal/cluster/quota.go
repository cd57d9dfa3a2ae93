package cluster

import (
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// OverQuota reports whether a quota refused an object. The server asks quotas
// last, so such an object is valid, and may fit once the one it replaces is gone.
func OverQuota(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota")
}
