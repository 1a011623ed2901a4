FROM docker.io/pytorch/pytorch:2.5.1-cuda12.4-cudnn9-runtime
COPY train.py progress.py /app/
# PyTorch looks the user's name up, and this one has no entry in /etc/passwd.
ENV USER=trainer HOME=/tmp
USER 65532
# No process count here: andreas sets PET_NPROC_PER_NODE, and a flag would override it.
ENTRYPOINT ["torchrun", "/app/train.py"]
