// Package docker manages the containers, images, networks and volumes of a Docker engine, through its API.
// It also reads ~/.docker/config.json, the daemon's own settings and the folders that images are built from.
// Only docker.login and the functions that run a command in a container need the docker program.
package docker

import "pinch/executor/internal/core/host"

// Functions are the execution functions of this package.
var Functions = host.Functions{
	"docker.build":                             buildImage{},
	"docker.connect_container_to_network":      connectContainer{},
	"docker.create":                            createContainer{},
	"docker.create_network":                    createNetwork{},
	"docker.create_volume":                     createVolume{},
	"docker.disconnect_container_from_network": disconnectContainer{},
	"docker.exists":                            exists{},
	"docker.images":                            images{},
	"docker.info":                              info{},
	"docker.inspect":                           inspect{},
	"docker.inspect_container":                 inspectContainer{},
	"docker.inspect_image":                     inspectImage{},
	"docker.inspect_network":                   inspectNetwork{},
	"docker.inspect_volume":                    inspectVolume{},
	"docker.kill":                              kill{},
	"docker.list_containers":                   listContainers{},
	"docker.list_tags":                         listTags{},
	"docker.load":                              loadImage{},
	"docker.login":                             login{},
	"docker.logs":                              logs{},
	"docker.networks":                          networks{},
	"docker.pause":                             pause{},
	"docker.pid":                               pid{},
	"docker.port":                              port{},
	"docker.prune":                             prune{},
	"docker.ps":                                ps{},
	"docker.pull":                              pullImage{},
	"docker.remove_network":                    removeNetwork{},
	"docker.remove_volume":                     removeVolume{},
	"docker.rename":                            rename{},
	"docker.resolve_image_id":                  resolveImageID{},
	"docker.restart":                           restart{},
	"docker.retcode":                           retcode{},
	"docker.rm":                                removeContainer{},
	"docker.rmi":                               removeImage{},
	"docker.run":                               runInside{},
	"docker.run_all":                           runAll{},
	"docker.run_container":                     runContainer{},
	"docker.run_stderr":                        runStderr{},
	"docker.run_stdout":                        runStdout{},
	"docker.signal":                            signal{},
	"docker.start":                             start{},
	"docker.state":                             containerState{},
	"docker.stop":                              stop{},
	"docker.tag":                               tagImage{},
	"docker.unpause":                           unpause{},
	"docker.version":                           version{},
	"docker.volumes":                           volumes{},
}

// States are the states of this package.
var States = host.States{
	"docker_container.absent":  containerAbsentState{},
	"docker_container.run":     runState{},
	"docker_container.running": runningState{},
	"docker_container.stopped": stoppedState{},
	"docker_image.absent":      imageAbsentState{},
	"docker_image.present":     imagePresentState{},
	"docker_network.absent":    networkAbsentState{},
	"docker_network.present":   networkPresentState{},
	"docker_volume.absent":     volumeAbsentState{},
	"docker_volume.present":    volumePresentState{},
}
