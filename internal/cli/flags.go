package cli

import (
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/settle/settle/diagnose"
	"github.com/settle/settle/health/rules"
)

func (a *app) addTimeoutFlag(flags *pflag.FlagSet) {
	flags.DurationVar(&a.options.Timeout, "timeout", 5*time.Minute, "how long to wait for all objects")
}

func (a *app) addConcurrencyFlag(flags *pflag.FlagSet) {
	flags.IntVar(&a.options.Concurrency, "concurrency", 32, "the most requests in flight")
}

func (a *app) addPruneDataFlag(flags *pflag.FlagSet) {
	flags.BoolVar(&a.options.PruneData, "prune-data", false, "allow deleting claims, volumes, Namespaces, CRDs and whatever takes data with it")
}

// addPlanFlags adds the flags that decide what a deploy changes.
func (a *app) addPlanFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&a.options.NoPrune, "no-prune", false, "keep the objects that the set no longer has")
	flags.BoolVar(&a.options.Recreate, "recreate", false, "replace objects whose immutable fields differ")
	flags.BoolVar(&a.options.Adopt, "adopt", false, "take over objects of another set, Helm, Flux or Argo CD")
	a.addPruneDataFlag(flags)
	a.addConcurrencyFlag(flags)
}

// addRolloutFlags adds the flags that decide how a deploy waits, and what follows a failure.
func (a *app) addRolloutFlags(flags *pflag.FlagSet) {
	a.addTimeoutFlag(flags)
	flags.BoolVar(&a.options.NoWait, "no-wait", false, "end once all is applied, and leave pruning to a later run")
	flags.BoolVar(&a.options.NoRollback, "no-rollback", false, "leave a failed version in place")
	flags.DurationVar(&a.options.RollbackTimeout, "rollback-timeout", 0, "how long to wait for the old version after a failure (default: --timeout)")
	a.judging.addFlags(flags)
	a.judging.addFailFastFlags(flags)
}

// judging says how objects are judged.
type judging struct {
	ruleFiles, skipped []string
	diagnose           diagnose.Options
}

func (j *judging) addFlags(flags *pflag.FlagSet) {
	flags.StringArrayVar(&j.ruleFiles, "rules", nil, "a `file` of readiness rules in CEL (repeatable)")
	flags.StringSliceVar(&j.skipped, "skip-wait", nil, "do not await this `KIND[/NAME]` (repeatable)")
}

func (j *judging) addFailFastFlags(flags *pflag.FlagSet) {
	flags.IntVar(&j.diagnose.Restarts, "restarts", 2, "fail a container that still crashes after this many restarts")
	flags.DurationVar(&j.diagnose.Patience, "patience", 0, "how long a crash loop or a missing image may last before it counts")
	flags.BoolVar(&j.diagnose.NoFailFast, "no-fail-fast", false, "show causes, but wait until the timeout")
}

func (j *judging) options() (diagnose.Options, error) {
	var sets []*rules.Set
	for _, file := range j.ruleFiles {
		data, err := os.ReadFile(file)
		if err != nil {
			return j.diagnose, fmt.Errorf("--rules: %w", err)
		}
		set, err := rules.Parse(file, data)
		if err != nil {
			return j.diagnose, err
		}
		sets = append(sets, set)
	}
	judge, err := rules.Skip(rules.Judge(append(sets, rules.Bundled())...), j.skipped...)
	if err != nil {
		return j.diagnose, usagef("--skip-wait: %w", err)
	}
	j.diagnose.Judge = judge
	return j.diagnose, nil
}

// checkFlags refuses numbers that the library would take for "use the default", or that make no sense.
func (a *app) checkFlags(cmd *cobra.Command, _ []string) (err error) {
	cmd.Flags().Visit(func(f *pflag.Flag) {
		var value int64
		switch f.Value.Type() {
		case "int":
			value, _ = strconv.ParseInt(f.Value.String(), 10, 64)
		case "duration":
			d, _ := time.ParseDuration(f.Value.String())
			value = int64(d)
		default:
			return
		}
		if value < 0 || value == 0 && f.Name != "patience" {
			err = usagef("--%s must be more than 0", f.Name)
		}
	})
	return err
}

// optionalName accepts at most the name of a set.
func optionalName(_ *cobra.Command, args []string) error {
	switch {
	case len(args) > 1:
		return usagef("expected one NAME, but got %q: each path needs its own -f", args)
	case len(args) == 1 && args[0] == "":
		return usagef("NAME is empty")
	case len(args) == 1 && looksLikePath(args[0]):
		return usagef("%q is no name for a set: a path needs its own -f", args[0])
	}
	return nil
}

// oneName accepts exactly the name of a set.
func oneName(_ *cobra.Command, args []string) error {
	if len(args) != 1 || args[0] == "" {
		return usagef("expected the NAME of one set")
	}
	return nil
}

func noArgs(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return usagef("unexpected argument %q", args[0])
	}
	return nil
}
