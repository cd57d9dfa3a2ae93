package settle

import "slices"

type applySettings struct {
	skipImmutable, recreate, recreateData bool
	takeOver, leave                       []string
	assumed                               bool
	live                                  Object
}

// SkipImmutable has Apply leave immutable fields as they are, apply the rest,
// and name the former in [Result.Skipped]. Without it, Apply returns an
// [*ImmutableError] and changes nothing.
func SkipImmutable() ApplyOption { return option(func(s *settings) { s.skipImmutable = true }) }

// Recreate lets Apply replace an object whose immutable fields differ, once the
// replacement has passed a dry run. It needs the create, delete and watch
// permissions too. Without it, Apply returns an [*ImmutableError] and deletes nothing.
func Recreate() ApplyOption { return option(func(s *settings) { s.recreate = true }) }

// RecreateData lets [Recreate] replace objects whose deletion destroys data:
// claims, volumes, Namespaces, CRDs, and StatefulSets that delete their claims.
// Without it they get an [*ImmutableError], or the treatment of [SkipImmutable].
func RecreateData() ApplyOption { return option(func(s *settings) { s.recreateData = true }) }

// TakeOver moves the fields of earlier managers, such as
// "kubectl-client-side-apply" or the program's own name from when it used
// Update, to this one. Without it, a field that they set stays when Apply no
// longer names it. Each Apply does this, so under its own name a program also
// loses what it still sets by Update, apart from finalizers and status.
func TakeOver(managers ...string) ApplyOption {
	return option(func(s *settings) { s.takeOver = append(slices.Clip(s.takeOver), managers...) })
}

// Leave names fields that are somebody else's once the object exists, such as
// "spec.replicas" or "metadata.annotations[example.com/note]". A new object
// gets the wanted value. A path cannot lead into a list.
func Leave(fields ...string) ApplyOption {
	return option(func(s *settings) { s.leave = append(slices.Clip(s.leave), fields...) })
}

// Assume saves Apply its read, for a caller that has just listed the objects.
// live is the stored object with its managedFields, or nil if there is none.
func Assume(live Object) ApplyOption {
	return option(func(s *settings) { s.assumed, s.live = true, live })
}
