package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var program = file{name: "settle", mode: 0o755, data: []byte("code")}

func TestTarKeepsModesAndLinks(t *testing.T) {
	archive := must(tarOf([]file{program, {name: "kubectl-settle", link: "settle"}}))
	r := tar.NewReader(must(gzip.NewReader(bytes.NewReader(archive))))
	if header, data := must(r.Next()), must(io.ReadAll(r)); header.Mode != 0o755 || !bytes.Equal(data, program.data) {
		t.Errorf("the program is %+v with %q", header, data)
	}
	if header := must(r.Next()); header.Typeflag != tar.TypeSymlink || header.Linkname != "settle" {
		t.Errorf("the link is %+v", header)
	}
}

func TestZipHoldsTheProgram(t *testing.T) {
	archive := must(zipOf([]file{program}))
	r := must(zip.NewReader(bytes.NewReader(archive), int64(len(archive))))
	if data := must(fs.ReadFile(r, "settle")); !bytes.Equal(data, program.data) {
		t.Errorf("the program is %q", data)
	}
}
