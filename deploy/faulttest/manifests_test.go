package faulttest

import (
	"encoding/base64"
	"fmt"
)

// version is the manifests of a set. No two of its objects have the same name.
type version []string

func configMap(name, value string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {key: %q}}`, name, value)
}

func secret(name, value string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: %s}, data: {key: %q}}`, name, encoded(value))
}

func claim(name string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s}, spec: %s}`, name, storage("1Gi"))
}

func storage(size string) string {
	return fmt.Sprintf(`{accessModes: [ReadWriteOnce], resources: {requests: {storage: %s}}}`, size)
}

// pods is a workload's template. Its app is also the workload's selector, which is immutable.
type pods struct{ app, image, fate, log string }

func (p pods) template(restart string) string {
	return fmt.Sprintf(`{metadata: {labels: {app: %s}, annotations: {settle.dev/sandbox-fate: %q, settle.dev/sandbox-log: %q}},
  spec: {restartPolicy: %s, containers: [{name: main, image: "app:%s"}]}}`, p.app, p.fate, p.log, restart, p.image)
}

func deployment(name string, p pods) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s},
  spec: {selector: {matchLabels: {app: %s}}, template: %s}}`, name, p.app, p.template("Always"))
}

func database(size string, p pods) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {serviceName: db, selector: {matchLabels: {app: %s}},
  template: %s, volumeClaimTemplates: [{metadata: {name: data}, spec: %s}]}}`, p.app, p.template("Always"), storage(size))
}

// migration runs before the rest, and is removed as soon as it ends.
func migration(p pods) string {
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: migrate, annotations: {argocd.argoproj.io/sync-wave: "-1"}},
  spec: {ttlSecondsAfterFinished: 0, backoffLimit: 0, template: %s}}`, p.template("Never"))
}

func encoded(value string) string { return base64.StdEncoding.EncodeToString([]byte(value)) }
