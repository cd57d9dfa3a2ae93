package health

func reportsReadiness(field string) bool {
	return field == "conditions" || field == "phase" || field == "state"
}

func judgeCustom(s subject) Verdict {
	if s.outdated() {
		return s.stale()
	}
	if c := s.condition("Ready"); c.isTrue() {
		return c.explain(Ready, "Ready", "ready")
	} else if c.Status != "" {
		return c.explain(Progressing, "NotReady", "not ready")
	}
	switch s.facts.Promise {
	case PromiseStatus:
		return verdict(Progressing, ReasonNoStatus, "nothing has reported on it yet")
	case PromiseNothing:
		return verdict(Ready, ReasonNoStatus, "exists, and its kind reports no readiness")
	}
	return verdict(Unknown, ReasonNoStatus, "nothing has reported on it, and its CRD is not known")
}
