package diagnose

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle/health"
	"github.com/settle/settle/internal/scrub"
)

const (
	logLines   = 20
	logBytes   = 256 << 10
	logsAtOnce = 8
)

// run is one run of a container that has ended.
type run struct {
	pod, container string
	uid            types.UID
	number         int
	// previous says that the container's state has moved on from it.
	previous bool
	// lastWords is its termination message.
	lastWords string
}

// excerpt is the end of the log that goes with a cause.
type excerpt struct {
	*reading
	// asked is the run that was last asked for, and pod the one that lines are from.
	asked run
	pod   string
	lines []string
}

// cause completes a finding. It reads one log when a cause first shows, and
// another only if the latest is asked for, so a long crash loop costs no more.
func (d *Doctor) cause(p *patient, f finding, latestLog bool) health.Cause {
	c := health.Cause{Reason: f.reason, Message: scrub.Line(f.message), Pods: slices.Clone(f.pods)}
	if f.run.pod == "" {
		return c
	}
	x := p.logs[f.key()]
	if x == nil {
		x = &excerpt{}
		p.logs[f.key()] = x
	}
	from := slices.Index(c.Pods, x.pod)
	if x.reading == nil || (latestLog || !slices.Contains(c.Pods, x.asked.pod)) && x.lacks(f.run) {
		d.readLog(p, x, f.run)
	}
	if from < 0 {
		c.Logs = lastLines(f.run.lastWords)
		return c
	}
	c.Pods = slices.Insert(slices.Delete(c.Pods, from, from+1), 0, x.pod)
	c.Logs = slices.Clone(x.lines)
	return c
}

// lacks reports whether asking for r's log could add anything. A read that
// failed is repeated once the container's state has changed.
func (x *excerpt) lacks(r run) bool {
	same := x.asked.uid == r.uid && x.asked.number == r.number
	return !x.refused && (!same || !x.known && x.asked.previous != r.previous)
}

func (d *Doctor) readLog(p *patient, x *excerpt, of run) {
	r := d.beginReading()
	r.readers.Insert(p.uid)
	x.reading, x.asked = r, of
	what := p.ward.names("logs")
	go func() {
		text, err := d.fetchLog(p.ward.namespace, what, of)
		d.locked(func() {
			if apierrors.IsForbidden(err) {
				d.refuse(r, what)
			}
			if lines := lastLines(text); len(lines) > 0 && (x.reading == r || x.pod == "") {
				r.known, x.pod, x.lines = true, of.pod, lines
			}
			d.report(r)
		})
	}()
}

func (d *Doctor) fetchLog(namespace, what string, of run) (string, error) {
	d.logSlots <- struct{}{}
	defer func() { <-d.logSlots }()
	if slices.Contains(d.Blind(), what) {
		return "", nil
	}
	ctx, cancel := context.WithTimeout(d.ctx, requestTimeout)
	defer cancel()
	var err error
	// The container may have been restarted since its status was written. Then
	// the current log is still empty, and the previous one is the one that crashed.
	for _, previous := range slices.Compact([]bool{of.previous, true}) {
		var text []byte
		text, err = d.client.CoreV1().Pods(namespace).GetLogs(of.pod, &corev1.PodLogOptions{
			Container: of.container, Previous: previous, TailLines: new(int64(logLines)), LimitBytes: new(int64(logBytes)),
		}).DoRaw(ctx)
		// For a log that has been collected, the kubelet answers 200 with an excuse.
		if err == nil && len(text) > 0 && !strings.HasPrefix(string(text), "unable to retrieve container logs") {
			return string(text), nil
		}
		if apierrors.IsForbidden(err) {
			break
		}
	}
	return "", err
}

func lastLines(text string) []string {
	if text = strings.TrimRight(text, " \t\r\n"); text == "" {
		return nil
	}
	lines := strings.Split(text, "\n")
	lines = lines[max(0, len(lines)-logLines):]
	for i, line := range lines {
		lines[i] = strings.TrimRight(scrub.Line(line), " ")
	}
	return lines
}
