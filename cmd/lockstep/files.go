package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/sync/errgroup"
)

// inFolder matches the configurations of a folder, which may also have tests and an editor's hidden files.
var inFolder, testFile = regexp.MustCompile(`^[^.].*\.ya?ml$`), regexp.MustCompile(`_test\.ya?ml$`)

// alone reports whether -c names one file, and no folder.
func (g *Globals) alone() bool { return len(g.Configs) <= 1 && !isFolder(g.Config) }

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// name is the pipeline's among several: that of its file or, if that is lockstep.yaml, of its folder.
func (g *Globals) name() string {
	path, _ := filepath.Abs(g.Config) // It fails only without a working folder, where no file can be read.
	if filepath.Base(path) == defaultConfigFile {
		return filepath.Base(filepath.Dir(path))
	}
	return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
}

// files returns the flags as they would be for each file by itself.
func (g *Globals) files() (files []*Globals, err error) {
	named := map[string]string{}
	for _, given := range g.Configs {
		paths, err := pathsAt(given)
		if err != nil {
			return nil, misuse{err}
		}
		for _, path := range paths {
			file := &Globals{Configs: []string{path}, Config: path, LogLevel: g.LogLevel, LogFormat: g.LogFormat}
			if other, taken := named[file.name()]; taken {
				return nil, misuse{fmt.Errorf("%s and %s would both be the pipeline %s; rename one", other, path, file.name())}
			}
			files, named[file.name()] = append(files, file), path
		}
	}
	return files, nil
}

func pathsAt(given string) (paths []string, err error) {
	if !isFolder(given) {
		return []string{given}, nil
	}
	entries, err := os.ReadDir(given)
	for _, entry := range entries {
		if inFolder.MatchString(entry.Name()) && !testFile.MatchString(entry.Name()) {
			paths = append(paths, filepath.Join(given, entry.Name()))
		}
	}
	if err == nil && paths == nil {
		err = fmt.Errorf("the folder %s has no *.yaml; put each pipeline's file there, or name a file with -c", given)
	}
	return paths, err
}

// needOneFile refuses several for a command that would drop all but one.
func (g *Globals) needOneFile() error {
	if g.alone() {
		return nil
	}
	return misuse{fmt.Errorf("this command is for one pipeline, and -c is %s; name that pipeline's file", strings.Join(g.Configs, " and "))}
}

// askEach puts a question to each file, a few at a time.
func askEach[T any](files []*Globals, question func(*Globals) T) []T {
	const atOnce = 8
	answers := make([]T, len(files))
	var asking errgroup.Group
	asking.SetLimit(atOnce)
	for i, file := range files {
		asking.Go(func() error {
			answers[i] = question(file)
			return nil
		})
	}
	_ = asking.Wait() // The answers have the errors.
	return answers
}
