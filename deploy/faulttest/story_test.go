package faulttest

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"

	fp "github.com/settle/settle/internal/faultproxy"
)

// story is one upgrade.
type story struct {
	// old is empty for a first install. If the new version is broken, mended is what comes after it.
	old, new, mended version
	broken           bool
	// deletable has the objects that some plan of the story deletes, as "resource/name".
	deletable map[string]bool
	// restarts says that the database's pod has a reason to.
	restarts bool
}

func newStory(random *rand.Rand) story {
	s := story{deletable: map[string]bool{}}
	maybe := func() bool { return random.IntN(2) == 0 }
	web, db := pods{app: "web", image: "1"}, pods{app: "db", image: "1"}
	s.old = version{configMap("settings", "1"), configMap("same", "1"), secret("login", password), claim("uploads"), deployment("web", web), database("1Gi", db)}
	common, size := version{configMap("settings", "2"), configMap("same", "1"), secret("login", newPassword)}, "1Gi"
	web.image, web.fate = "2", fmt.Sprintf("slow=%dms", 1+random.IntN(1500))
	s.broken = random.IntN(3) == 0
	if maybe() { // create, which a rollback undoes
		common = append(common, configMap("added", "1"), deployment("extra", pods{app: "extra", image: "1"}))
		s.deletable["configmaps/added"], s.deletable["deployments/extra"] = true, true
	}
	if maybe() { // prune, which only a version that gets ready may
		s.old = append(s.old, configMap("pruned", "1"), deployment("retired", pods{app: "retired", image: "1"}))
		s.deletable["configmaps/pruned"], s.deletable["deployments/retired"] = !s.broken, !s.broken
	}
	if maybe() { // recreate
		web.app, s.deletable["deployments/web"] = "new", true
	}
	if maybe() { // claim growth
		size, s.deletable["statefulsets/db"], s.deletable["configmaps/db.settle-swap"] = "2Gi", true, true
	}
	if maybe() {
		common = append(common, migration(pods{app: "migrate", image: "2"}))
	}
	if maybe() { // or else the claim is dropped, and has to stay
		common = append(common, claim("uploads"))
	}
	s.mended = append(version{deployment("web", web), database(size, db)}, common...)
	if s.broken && maybe() {
		web.fate = "missing-image"
	} else if s.broken {
		db.fate, s.restarts, s.deletable["pods/db-0"] = "missing-image", true, true
	}
	s.new = append(version{deployment("web", web), database(size, db)}, common...)
	if !s.broken && random.IntN(6) == 0 {
		s.old = nil
	}
	return s
}

// Stalls are rarer than the other faults, since each takes seconds.
var (
	quickFaults = []fp.Fault{
		fp.Throttle, fp.InternalError, fp.Unavailable, fp.Reset, fp.LoseReply, fp.LoseReply, fp.CutReply, fp.LateTimeout, fp.Page, fp.ExpirePage,
	}
	watchFaults = []fp.Fault{fp.DropWatch, fp.DropWatch, fp.ExpireWatch, fp.ExpireWatch, fp.StallWatch}
	stalls      = []fp.Fault{fp.Stall, fp.StallReply}
)

// weather returns the faults of a seed: a rate of its own, and for some an
// outage from a certain write on. A request's fate depends on how many of its
// like came before it, and not on how it was interleaved with others.
func weather(random *rand.Rand) fp.Rule {
	salt, rate := random.Uint64(), []float64{0.05, 0.1, 0.2, 0.35}[random.IntN(4)]
	writesToOutage, outage, outageFault := random.IntN(60), 5+random.IntN(150), []fp.Fault{fp.Unavailable, fp.InternalError, fp.LoseReply}[random.IntN(3)]
	seen := map[string]uint64{}
	return func(r fp.Request) fp.Fault {
		if r.Write() {
			writesToOutage--
		}
		if writesToOutage < 0 && outage > 0 {
			outage--
			return outageFault
		}
		like := fmt.Sprint(r.Method, r.Watch(), r.Write(), target(r))
		hash := fnv.New64()
		fmt.Fprint(hash, like, seen[like])
		seen[like]++
		dice := rand.New(rand.NewPCG(salt, hash.Sum64()))
		switch roll := dice.Float64(); {
		case roll < rate/40:
			return stalls[dice.IntN(len(stalls))]
		case roll < rate:
			return quickFaults[dice.IntN(len(quickFaults))]
		case roll < 2*rate:
			return watchFaults[dice.IntN(len(watchFaults))]
		}
		return fp.None
	}
}
