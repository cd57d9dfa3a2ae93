package deploy

import (
	"context"
	"slices"
	"strings"

	"github.com/settle/settle"
	"github.com/settle/settle/deploy/internal/cluster"
	"github.com/settle/settle/deploy/internal/custody"
	"github.com/settle/settle/deploy/internal/order"
	"github.com/settle/settle/deploy/internal/record"
	"github.com/settle/settle/health"
	"github.com/settle/settle/internal/kinds"
	"github.com/settle/settle/internal/managed"
	"github.com/settle/settle/internal/tree"
)

// fate is what becomes of a leftover.
type fate int

const (
	// keep: it stays, and stays in the record.
	keep fate = iota
	// keepData is keep, until data may be pruned.
	keepData
	remove
	// gone: it does not exist.
	gone
	// foreign: it exists, but not as the set's.
	foreign
)

// leftover is a member that the plan does not want.
type leftover struct {
	record.Member
	// shelf is nil if the kind is not served, and unreadable then says why that is not certain.
	shelf      *cluster.Shelf
	unreadable error
	live       tree.Map
	fate       fate
	why        string
	row        *Object
}

func (r *run) leftovers(p *plan) (all []*leftover) {
	since := 0
	if good := r.record.LastGood(); good != nil && p.direction == undo {
		since = good.Number // what earlier runs left is not for a rollback to prune
	}
	for _, m := range r.record.Sorted() {
		if p.byID[m.ID] == nil && m.Since > since {
			all = append(all, &leftover{Member: m, row: &Object{}})
		}
	}
	slices.SortStableFunc(all, func(a, b *leftover) int { return deletionRank(a.ID) - deletionRank(b.ID) })
	return all
}

// shelve asks for the leftovers to be read. A kind that cannot be found does not hold up the others.
func (r *run) shelve(ctx context.Context, shelves cluster.Shelves, leftovers []*leftover) {
	for _, l := range leftovers {
		resource, served, err := r.catalog.Find(ctx, l.GroupVersionKind())
		if l.shelf, l.unreadable = nil, err; served {
			l.shelf = shelves.Add(resource, l.Namespace, l.Name)
		}
	}
}

// classify decides the fate of leftovers that have just been read.
func (r *run) classify(ctx context.Context, p *plan, leftovers []*leftover) error {
	for _, l := range leftovers {
		if l.live = nil; l.shelf != nil && l.shelf.Get(l.Name) != nil {
			l.live = l.shelf.Get(l.Name).Object
		}
		if l.GroupKind() == kinds.Secret {
			r.report.hide(l.live)
		}
		if l.fate, l.why = r.fateOf(p, l); l.fate == remove && !r.PruneData {
			lost, err := p.data.Lost(ctx, l.GroupKind(), l.live)
			if err != nil {
				return err
			} else if lost != "" {
				l.fate, l.why = keepData, lost
			}
		}
	}
	r.keepSecrets(p, leftovers)
	r.keepDefinitions(p, leftovers)
	for _, l := range leftovers {
		l.show()
	}
	return nil
}

func (r *run) fateOf(p *plan, l *leftover) (fate, string) {
	switch mark := custody.KeepMark(l.live); {
	case l.unreadable != nil:
		return keep, "it is left to a later run: " + r.report.safe(l.unreadable.Error())
	case l.live == nil && l.Swapping:
		return keep, "it is in the middle of a swap"
	case l.live == nil:
		return gone, ""
	case custody.Label(l.live, record.PartOfLabel) != r.setID() || managed.AppliedBy(l.live, FieldManager) == nil:
		return foreign, "it is not this set's to delete"
	case mark != "":
		return keep, mark + " says never to delete it"
	case l.Keep:
		return keep, "its manifest said never to delete it"
	case l.GroupKind() == kinds.Job && p.direction != forward:
		return keep, "a rollback runs no Job, and undoes none"
	}
	return remove, ""
}

// keepSecrets keeps what unlocks kept data: a password that is lost makes a database useless.
func (r *run) keepSecrets(p *plan, leftovers []*leftover) {
	byID := map[settle.ID]*leftover{}
	for _, l := range leftovers {
		byID[l.ID] = l
	}
	keptClaim := func(id settle.ID) bool {
		return id.GroupKind() == kinds.Claim && byID[id] != nil && byID[id].fate <= keepData
	}
	unlock := func(workload settle.ID, live tree.Map, hasData bool) {
		uses := order.Uses(workload, live)
		if !health.BuiltIn(workload.GroupKind()) {
			uses = secretsNamedIn(workload.Namespace, live["spec"])
		}
		if !hasData && !slices.ContainsFunc(uses, keptClaim) {
			return
		}
		for _, id := range uses {
			if secret := byID[id]; secret != nil && id.GroupKind() == kinds.Secret && secret.fate == remove {
				secret.Unlocks, secret.fate = workload.String(), keepData
			}
		}
	}
	for _, l := range leftovers {
		hasClaims := l.live != nil && len(tree.Maps(l.live, "spec", "volumeClaimTemplates")) > 0
		unlock(l.ID, l.live, l.fate == keepData || hasClaims && (!r.PruneData || l.fate == keep))
	}
	for _, s := range p.steps {
		if len(leftovers) > 0 && s.place.Tier == kinds.Workloads {
			unlock(s.id, s.live, false)
		}
	}
	for _, l := range leftovers {
		if l.Unlocks != "" && (l.fate == keepData || l.fate == remove && !r.PruneData) {
			l.fate, l.why = keepData, "the kept data of "+l.Unlocks+" may need it"
		}
	}
}

// secretsNamedIn takes any text in a custom resource's spec for the name of a Secret.
func secretsNamedIn(namespace string, value any) (ids []settle.ID) {
	switch value := value.(type) {
	case string:
		return []settle.ID{{Kind: kinds.Secret.Kind, Namespace: namespace, Name: value}}
	case []any:
		for _, inner := range value {
			ids = append(ids, secretsNamedIn(namespace, inner)...)
		}
	case tree.Map:
		for _, inner := range value {
			ids = append(ids, secretsNamedIn(namespace, inner)...)
		}
	}
	return ids
}

// keepDefinitions keeps the Namespaces and CRDs that would take with them something that stays.
func (r *run) keepDefinitions(p *plan, leftovers []*leftover) {
	var staying []settle.ID
	for _, s := range p.steps {
		staying = append(staying, s.id)
	}
	for _, l := range leftovers {
		if l.fate != remove && l.fate != gone {
			staying = append(staying, l.ID)
		}
	}
	for _, l := range leftovers {
		if l.fate != remove || kinds.Of(l.GroupKind()).Tier != kinds.Definitions {
			continue
		}
		isNamespace := l.GroupKind() == kinds.Namespace
		i := slices.IndexFunc(staying, func(id settle.ID) bool {
			return isNamespace && id.Namespace == l.Name || !isNamespace && id.GroupKind() == kinds.Defined(l.live)
		})
		if i >= 0 {
			l.fate, l.why = keep, staying[i].String()+" would be deleted with it"
		} else if isNamespace && l.Name == r.Namespace && !p.deletesSet {
			l.fate, l.why = keep, "the set's record is in it"
		}
	}
}

// show fills in a leftover's row, which nobody else looks at meanwhile.
func (l *leftover) show() {
	if *l.row = (Object{}); l.fate == gone {
		return
	}
	*l.row = *newRow(l.GroupVersionKind(), l.ID)
	switch l.row.Outcome, l.row.Note = Kept, strings.TrimSpace(l.why); l.fate {
	case remove:
		l.row.Outcome = NotApplied
	case keepData:
		l.row.Note += "; --prune-data deletes it"
	}
}
