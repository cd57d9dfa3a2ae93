package main

import (
	"context"
	"debug/buildinfo"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/settle/settle/bench/internal/site"
)

const helmRelease = "4.2.0"

var errUnavailable = errors.New("no suitable version is on PATH, and none could be installed from conda-forge")

type program struct{ path, version string }

// build builds ./cmd/NAME of a module, once.
func (b *bench) build(ctx context.Context, module, name string) (string, error) {
	path := filepath.Join(b.scratch, name)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	log.Printf("Building %s", name)
	if out, err := exec.CommandContext(ctx, "go", "build", "-C", module, "-o", path, "./cmd/"+name).CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, out)
	}
	return path, nil
}

func (b *bench) buildSettle(ctx context.Context, _ *site.Site) (program, error) {
	path, err := b.build(ctx, repository, "settle")
	return program{path, b.batch.Versions["settle"]}, err
}

func (b *bench) buildFlux(ctx context.Context, _ *site.Site) (program, error) {
	path, err := b.build(ctx, ".", "flux")
	if err != nil {
		return program{}, err
	}
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		return program{}, err
	}
	return program{path, moduleVersion(info, "github.com/fluxcd/pkg/ssa")}, nil
}

func (b *bench) findKubectl(ctx context.Context, s *site.Site) (program, error) {
	server := version.MustParseGeneric(s.Version())
	return b.find(ctx, s, download{
		name: "kubectl", conda: "kubernetes-client", release: s.Version(), versionArgs: []string{"version", "--client"},
		// kubectl supports servers within one minor release of its own.
		suits: func(v *version.Version) bool { return v.Minor()+1 >= server.Minor() && v.Minor() <= server.Minor()+1 },
	})
}

func (b *bench) findHelm(ctx context.Context, s *site.Site) (program, error) {
	return b.find(ctx, s, download{
		name: "helm", conda: "kubernetes-helm", release: helmRelease, versionArgs: []string{"version", "--short"},
		suits: func(v *version.Version) bool { return v.Major() == 4 },
	})
}

// A download is a peer that is not built here.
type download struct {
	name, conda, release string
	versionArgs          []string
	suits                func(*version.Version) bool
}

var versionPattern = regexp.MustCompile(`v\d+\.\d+\.\d+`)

// find looks on PATH and in the cache, and then fills the cache.
func (b *bench) find(ctx context.Context, s *site.Site, d download) (program, error) {
	probe := func(path string) (program, bool) {
		cmd := exec.CommandContext(ctx, path, d.versionArgs...)
		cmd.Env = b.environment(s.Kubeconfig())
		out, _ := cmd.Output() // a failure leaves no version to parse
		found := string(versionPattern.Find(out))
		v, err := version.ParseGeneric(found)
		return program{cmd.Path, found}, err == nil && d.suits(v)
	}
	if p, ok := probe(d.name); ok {
		return p, nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return program{}, err
	}
	prefix := filepath.Join(cache, "settle", d.name+"-"+d.release)
	cached := filepath.Join(prefix, "bin", d.name)
	if p, ok := probe(cached); ok {
		return p, nil
	}
	for _, conda := range []string{"micromamba", "mamba", "conda"} {
		if _, err := exec.LookPath(conda); err != nil {
			continue
		}
		log.Printf("Installing %s %s from conda-forge into %s", d.name, d.release, prefix)
		if err := os.RemoveAll(prefix); err != nil { // what an interrupted attempt left
			return program{}, err
		}
		create := exec.CommandContext(ctx, conda, "create", "--yes", "--quiet", "--prefix", prefix,
			"--override-channels", "--channel", "conda-forge", d.conda+"=="+d.release)
		if out, err := create.CombinedOutput(); err != nil {
			log.Printf("%s: %v\n%s", conda, err, out)
		}
		if p, ok := probe(cached); ok {
			return p, nil
		}
	}
	return program{}, errUnavailable
}
