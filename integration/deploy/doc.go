// Package deploy tests the ways of installing Lockstep: the release archive, a
// clone, the Dockerfile and the Compose file. No test needs a Docker engine, so
// none covers the images themselves: they run the commands on this machine.
package deploy
