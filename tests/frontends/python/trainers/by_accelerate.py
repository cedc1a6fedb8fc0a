import accelerate
import common
import torch

ACCUMULATED = 2


def train(run):
    is_stateful = run != "resumed"
    accelerator = accelerate.Accelerator(
        cpu=True,
        gradient_accumulation_steps=ACCUMULATED,
        dataloader_config=accelerate.DataLoaderConfiguration(use_stateful_dataloader=is_stateful),
    )
    net, loader = common.make_net(), common.training_loader()
    optimizer = torch.optim.Adam(net.parameters())
    # As in accelerate's own examples, from the length before prepare().
    steps = common.EPOCHS * -(-len(loader) // ACCUMULATED)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: max(0, 1 - step / steps))
    net, optimizer, schedule, loader, tests = accelerator.prepare(
        net, optimizer, schedule, loader, common.evaluation_loader()
    )

    first_epoch, done = 0, 0
    if run != "unbroken":
        accelerator.load_state("checkpoint")
        first_epoch, done = 1, 4
    trained, updates, rates = [], 0, []
    for epoch in range(first_epoch, common.EPOCHS):
        loader.set_epoch(epoch)
        skips = run == "resumed" and epoch == first_epoch
        for images, labels, ids in (
            accelerator.skip_first_batches(loader, done) if skips else loader
        ):
            with accelerator.accumulate(net):
                accelerator.backward(torch.nn.functional.cross_entropy(net(images), labels))
                rates.append(schedule.get_last_lr()[0])
                optimizer.step()
                schedule.step()
                optimizer.zero_grad()
            trained.append(ids.tolist())
            updates += accelerator.sync_gradients
            if run == "unbroken" and len(trained) == len(loader) + 4:
                accelerator.save_state("checkpoint")

    with torch.no_grad():
        gathered = torch.cat([accelerator.gather_for_metrics(ids) for *_, ids in tests]).tolist()
    common.report(
        run,
        accelerator.process_index,
        trained=trained,
        evaluated=gathered if accelerator.is_main_process else [],
        weights=common.digest(net),
        updates=updates,
        rates=rates,
    )
    accelerator.wait_for_everyone()


for run in ["unbroken", "resumed", "stateful"]:
    train(run)
