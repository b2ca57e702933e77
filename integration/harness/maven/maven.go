// Package maven fetches the jars of Java programs, such as Apache Kafka, and
// keeps them in the user's cache folder.
package maven

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/lockstep/lockstep/integration/harness/daemon"
)

const copyGoal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"

// ClassPath returns a Java class path that holds the given artifacts, each
// written group:artifact:version, and all that they need at run time. Only the
// first call on a machine runs Maven; processes may call it side by side.
func ClassPath(coordinates ...string) (string, error) {
	pom, err := pomFor(coordinates)
	if err != nil {
		return "", err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	digest := sha256.Sum256(pom)
	dir := filepath.Join(cache, "lockstep", "jars", fmt.Sprintf("%x", digest[:8]))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", fmt.Errorf("lock %s: %w", dir, err)
	}
	lib := filepath.Join(dir, "lib")
	if _, err := os.Stat(lib); err != nil {
		if err := fetch(pom, lib); err != nil {
			return "", fmt.Errorf("fetch %s: %w", coordinates[0], err)
		}
	}
	return filepath.Join(lib, "*"), nil
}

// fetch renames the folder into place last, so that lib is whole if it exists.
func fetch(pom []byte, lib string) error {
	if _, err := exec.LookPath("mvn"); err != nil {
		return errors.New("mvn is not on PATH: install the package maven (apt-get install maven, or brew install maven)")
	}
	file, partial := filepath.Join(filepath.Dir(lib), "pom.xml"), lib+".partial"
	if err := errors.Join(os.WriteFile(file, pom, 0o644), os.RemoveAll(partial)); err != nil {
		return err
	}
	if err := daemon.Run(exec.Command("mvn", "--batch-mode", "--quiet", "--file", file, copyGoal,
		"-DincludeScope=runtime", "-Dmdep.prependGroupId=true", "-DoutputDirectory="+partial)); err != nil {
		return err
	}
	return os.Rename(partial, lib)
}

func pomFor(coordinates []string) ([]byte, error) {
	if len(coordinates) == 0 {
		return nil, errors.New("no Maven coordinates given")
	}
	pom := []byte(`<project>
<modelVersion>4.0.0</modelVersion>
<groupId>lockstep</groupId><artifactId>jars</artifactId><version>0</version>
<dependencies>
`)
	for _, coordinate := range coordinates {
		part := strings.Split(coordinate, ":")
		if len(part) != 3 {
			return nil, fmt.Errorf("coordinate %q is not group:artifact:version", coordinate)
		}
		pom = fmt.Appendf(pom, "<dependency><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version></dependency>\n",
			part[0], part[1], part[2])
	}
	return append(pom, "</dependencies>\n</project>\n"...), nil
}

// Java prepares the JVM on PATH to run with a class path. args are the JVM's
// options, the main class and its arguments.
func Java(classPath string, args ...string) (*exec.Cmd, error) {
	java, err := exec.LookPath("java")
	if err != nil {
		return nil, errors.New("java is not on PATH: install Java 17 or newer (apt-get install default-jre-headless, or brew install openjdk)")
	}
	return exec.Command(java, append([]string{"-cp", classPath}, args...)...), nil
}

// Compile compiles Java files into the folder dir, which also holds them and the
// files that they refer to.
func Compile(classPath, dir string, files ...string) error {
	javac, err := exec.LookPath("javac")
	if err != nil {
		return errors.New("javac is not on PATH: install a JDK, 17 or newer (apt-get install default-jdk-headless, or brew install openjdk)")
	}
	cmd := exec.Command(javac, append([]string{"-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", classPath, "-sourcepath", "."}, files...)...)
	cmd.Dir = dir
	return daemon.Run(cmd)
}
