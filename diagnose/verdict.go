package diagnose

import (
	"slices"
	"time"

	"github.com/settle/settle/health"
	"github.com/settle/settle/internal/scrub"
)

// probationTime is how long a container without a probe must stay up after a crash.
const probationTime = 3 * time.Second

// examine gives p's verdict, and starts the reads that would improve it.
func (d *Doctor) examine(p *patient, latestLogs bool) health.Verdict {
	v := d.probation(p, d.judge(p))
	if !unready(v) {
		if v.State == health.Ready && !p.unreadySince.IsZero() && !p.cameUp {
			p.cameUp = true
			d.peers.arrivals++
			d.peers.arrived = time.Now()
		}
		d.discharge(p)
		return v
	}
	d.follow(p)
	found := d.find(p, v)
	p.flaps = p.flaps || slices.ContainsFunc(found, func(f finding) bool { return f.flaps })
	d.setComingUp(p.uid, comingUp(p, v, found))
	failed := d.fails(p, found) && v.State != health.Failed
	for _, f := range found {
		v.Causes = append(v.Causes, d.cause(p, f, latestLogs || failed || v.State == health.Failed))
	}
	switch {
	case len(found) == 0 || found[0].reason == reasonWarning:
	case v.State == health.Failed:
		v.Message = v.Causes[0].Message + "; " + v.Message
	default:
		v.Reason, v.Message = v.Causes[0].Reason, v.Causes[0].Message
	}
	if failed {
		v.State = health.Failed
	}
	return v
}

// judge gives the verdict on p with its facts, but without causes.
func (d *Doctor) judge(p *patient) health.Verdict {
	var facts health.Facts
	switch {
	case p.need.Promise:
		facts.Promise = d.promiseOf(p)
	case p.need.Binding:
		facts = d.bindingOf(p)
	default:
		return p.alone
	}
	v := d.opts.Judge(p.obj, facts)
	v.Message = scrub.Line(v.Message)
	return v
}

// probation holds back a Ready that may be only the moment between two crashes.
func (d *Doctor) probation(p *patient, v health.Verdict) health.Verdict {
	if !p.flaps || v.State != health.Ready {
		p.readySince = time.Time{}
		return v
	}
	if p.readySince.IsZero() {
		p.readySince = time.Now()
		d.after(probationTime, func() { d.touch(p.uid) })
	}
	if time.Since(p.readySince) < probationTime {
		v.State, v.Reason, v.Message = health.Progressing, "Restarted", v.Message+", checking that it stays up after a crash"
	}
	return v
}

// fails reports whether a final cause has outlasted the patience, and moves that cause to the front.
func (d *Doctor) fails(p *patient, found []finding) bool {
	i := slices.IndexFunc(found, func(f finding) bool { return f.final && (!f.crashing || !d.holds(p.uid)) })
	if i < 0 || d.opts.NoFailFast {
		p.finalSince = time.Time{}
		return false
	}
	found[0], found[i] = found[i], found[0]
	if p.finalSince.IsZero() {
		p.finalSince = time.Now()
		if d.opts.Patience > 0 {
			d.after(d.opts.Patience, func() { d.touch(p.uid) })
		}
	}
	return time.Since(p.finalSince) >= d.opts.Patience
}
